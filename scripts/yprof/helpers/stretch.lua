-- The stretch of time that the options `from` and `to` choose. Both ends belong to it.
local words = require "yprof.helpers.words"

local stretch = {}

stretch.FROM = { type = "time", help = "look only at the stretch from this time on" }
stretch.TO = { type = "time", help = "look only at the stretch up to this time" }

---@class yprof.helpers.Stretch
---@field from integer
---@field to integer

---@param trace yprof.Trace
---@param opt {from: integer?, to: integer?}
---@return yprof.helpers.Stretch? # nil for the whole trace
function stretch.of(trace, opt)
  if not opt.from and not opt.to then
    return nil
  end
  local info = trace:info()
  local from, to = opt.from or 0, opt.to or info.duration
  if opt.to and from > to then
    error(("from (%s) is after to (%s)"):format(words.time(from), words.time(to)), 0)
  elseif from > info.duration then
    local message = "from (%s) is after the end of the trace, at %s"
    error(message:format(words.time(from), words.time(info.duration)), 0)
  elseif to < info.first_time then
    local message = "to (%s) is before the start of the trace, at %s"
    error(message:format(words.time(to), words.time(info.first_time)), 0)
  end
  return { from = from, to = math.min(to, info.duration) }
end

---The rows that begin in it.
---@param self yprof.helpers.Stretch?
---@param rows yprof.Query
---@return yprof.Query
function stretch.rows(self, rows)
  return self and rows:where { time = { min = self.from, max = self.to } } or rows
end

---"from 1.00 s to 2.50 s".
---@param self yprof.helpers.Stretch
---@return string
function stretch.describe(self)
  return ("from %s to %s"):format(words.time(self.from), words.time(self.to))
end

return stretch
