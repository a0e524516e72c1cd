-- Memory timelines, with the methods of yprof_timeline_* in yprof/client.h.
local errors = require "yprof.errors"
local native = require "yprof.native"

local timeline = {}

local STEPS, MAX_STEPS = 20, 100000
local COLUMNS = {
  { "time", "time" },
  { "label", "text" },
  { "stage", "text" },
  { "device", "text" },
  { "bytes", "bytes", amount = false },
  { "peak", "bytes", amount = false },
  { "delta", "bytes" },
  { "reused", "bytes" },
  { "note", "text" },
}

-- A sample of another timeline can be added as it is, and loses its time.
local FIELDS = {}
for _, column in ipairs(COLUMNS) do
  FIELDS[column[1]] = column[2] == "text" and "string" or "number"
end

---@class yprof.Sample
---@field time integer? nil if it was added in Lua
---@field label string?
---@field stage string?
---@field device string?
---@field bytes integer?
---@field peak integer?
---@field delta integer?
---@field reused integer?
---@field note string?

---@class yprof.Timeline: yprof.Query
---@field private about {label: string, note: string}
---@field private totals {count: integer, peak: integer?, delta: integer?, reused: integer?}
---@field private listed yprof.Sample[]|false false until a stored timeline's samples are asked for
---@field private stored yprof.Query|false the same samples; false after a change
local Timeline = {}

---@param label string?
---@param note string?
---@return yprof.Timeline
function timeline.new(label, note)
  local self = { about = { label = label or "", note = note or "" } }
  Timeline.clear(self)
  getmetatable(errors.strict(self, "method of a timeline", Timeline)).__tostring = Timeline.describe
  return self
end

function Timeline:clear()
  self.totals, self.listed, self.stored = { count = 0, peak = 0, delta = 0, reused = 0 }, {}, false
end

---@return string
function Timeline:label()
  return self.about.label
end

---@return string
function Timeline:note()
  return self.about.note
end

---@return integer
function Timeline:count()
  return self.totals.count
end

---The largest `bytes` or `peak` of any sample.
---@return integer? nil if it was not measured, as for the other totals
function Timeline:peak_bytes()
  return self.totals.peak
end

---@return integer?
function Timeline:total_delta_bytes()
  return self.totals.delta
end

---@return integer?
function Timeline:total_reused_bytes()
  return self.totals.reused
end

---@return yprof.Sample[] oldest first
function Timeline:samples()
  self.listed = self.listed or assert(self.stored):rows()
  return self.listed --[[@as yprof.Sample[] ]]
end

---@param index integer from 1
---@return yprof.Sample?
function Timeline:sample(index)
  return self:samples()[index]
end

---Its samples. Every verb of a query works on a timeline itself too.
---@return yprof.Query
function Timeline:query()
  self.stored = self.stored or native.queries.table(COLUMNS, self:samples())
  return self.stored --[[@as yprof.Query]]
end

---@return {bytes: integer?, time: integer?} # with the time of the first sample that reaches it
function Timeline:peak()
  local bytes = self:peak_bytes()
  for sample in self:query():select("time", "bytes", "peak"):each() do
    if bytes and (sample.bytes == bytes or sample.peak == bytes) then
      return { bytes = bytes, time = sample.time }
    end
  end
  return { bytes = bytes }
end

---One line: "decode: 3 samples, peak 4096 bytes, delta +1024 bytes, reused 512 bytes".
---@return string
function Timeline:describe()
  local function bytes(format, value)
    return value and format:format(value) .. " bytes" or "not measured"
  end
  local totals = self.totals
  return ("%s: %d sample%s, peak %s, delta %s, reused %s"):format(
    self:label():gsub("[\0-\31]", " "),
    totals.count,
    totals.count == 1 and "" or "s",
    bytes("%d", totals.peak),
    bytes("%+d", totals.delta),
    bytes("%d", totals.reused)
  )
end

---@package
---@param sample yprof.Sample
function Timeline:append(sample)
  local totals = self.totals
  table.insert(self:samples(), sample)
  self.stored = false
  totals.count = totals.count + 1
  totals.peak = totals.peak and sample.bytes and math.max(totals.peak, sample.bytes, sample.peak)
  totals.delta = totals.delta and sample.delta and totals.delta + sample.delta
  totals.reused = totals.reused and sample.reused and totals.reused + sample.reused
end

---Adds to this object, not to the trace. A size that is left out is 0.
---@param label string|yprof.Sample|nil or all of these by name
---@param stage string?
---@param device string?
---@param bytes integer?
---@param peak integer?
---@param delta integer?
---@param reused integer?
---@param note string?
---@return boolean added false if a size is no integer, or one other than `delta` is negative
function Timeline:add(label, stage, device, bytes, peak, delta, reused, note)
  if type(label) == "table" then
    local named = label --[[@as yprof.Sample]]
    errors.check_fields(named, FIELDS, "timeline:add")
    label, stage, device, note = named.label, named.stage, named.device, named.note
    bytes, peak, delta, reused = named.bytes, named.peak, named.delta, named.reused
  end
  local texts = { label = label, stage = stage, device = device, note = note }
  for _, column in ipairs(COLUMNS) do
    local text = texts[column[1]]
    if text ~= nil and type(text) ~= "string" then
      errors.fail("timeline:add: %s must be text, not a %s", column[1], type(text))
    end
  end
  local sample = { bytes = bytes or 0, peak = peak or 0, delta = delta or 0, reused = reused or 0 }
  for name, size in pairs(sample) do
    sample[name] = math.tointeger(size)
    if not sample[name] or sample[name] < 0 and name ~= "delta" then
      return false
    end
  end
  sample.label, sample.stage, sample.device, sample.note = label, stage, device, note
  self:append(sample)
  return true
end

---@package
---@param samples yprof.Query
function Timeline:load(samples)
  local maxima = { max_bytes = { "max", "bytes" }, peak = { "max", "peak" } }
  local all = samples:group(maxima):at(1)
  if all and all.count > 0 then
    local peak = math.max(all.max_bytes or 0, all.peak or 0)
    self.totals = { count = all.count, peak = peak, delta = all.delta, reused = all.reused }
    self.listed, self.stored = false, samples
  end
end

for name in pairs(native.queries.query_methods) do
  Timeline[name] = Timeline[name]
    or native.keep_caller(function(self, ...)
      local samples = self:query()
      return samples[name](samples, ...)
    end)
end

---The labels of the program's timelines, in the order in which they were made.
---@param trace yprof.Trace
---@return string[] labels
---@return table<string, string> notes by label
function timeline.labels(trace)
  local labels, notes = {}, {}
  if trace:has "timelines" then
    local made = trace.timelines:group("label", "note", { first = { "min", "time" } })
    for row in made:sort("first"):each() do
      if not notes[row.label] then
        labels[#labels + 1], notes[row.label] = row.label, row.note or ""
      end
    end
  end
  return labels, notes
end

---A sample at the end of each step of time. The last is taken just before the last process ends,
---since its blocks go with it.
---@param trace yprof.Trace
---@param heap string
---@param how table
---@return yprof.Timeline
local function of_heap(trace, heap, how)
  local blocks = trace:blocks { heap = heap, process = how.process }
  local first, last = math.maxinteger, 0
  for process in trace:table("processes", how):each() do
    local ended = process.ending ~= "running" and process.time + process.duration - 1
    first, last = math.min(first, process.time), math.max(last, ended or trace:info().duration)
  end
  local count, before, born = how.steps or STEPS, 0, blocks
  if how.from or how.to then
    local info = trace:info()
    first, last = math.max(first, how.from or 0), math.min(last, how.to or last)
    count = math.ceil(count * ((info.duration - info.first_time) / math.max(last - first, 1)))
    count = math.max(math.min(count, MAX_STEPS), how.steps or STEPS)
    born = blocks:where { time = { min = first, max = last } }
    before = blocks:live_at(first - 1):sum "bytes"
    blocks = blocks:live_between(math.min(first, last), last)
  end
  local steps = blocks:timeline(count):select("time", "bytes", "live", "reused"):rows()
  if born ~= blocks then
    for index, step in ipairs(born:timeline(count):select("reused"):rows()) do
      steps[index].reused = step.reused
    end
  end
  local self, mark = timeline.new(heap), nil
  for index, step in ipairs(steps) do
    local stop = math.min(steps[index + 1] and steps[index + 1].time - 1 or last, last)
    if stop >= first and step.time <= last then
      local live = stop == last and step.live and blocks:live_at(last):sum "bytes" or step.live
      local during = { time = { min = self:count() > 0 and step.time or 0, max = stop } }
      mark = trace:has "marks" and trace.marks:where(during):select("name"):latest() or mark
      self:append {
        time = stop,
        label = "step " .. self:count() + 1,
        stage = mark and mark.name or nil,
        device = heap,
        bytes = live,
        peak = step.bytes,
        delta = live and live - before,
        reused = step.reused,
      }
      before = live
    end
  end
  return self
end

---@param trace yprof.Trace
---@param name string?
---@param how yprof.TimelineChoice?
---@return yprof.Timeline
function timeline.find(trace, name, how)
  how = how or {}
  local labels, notes = timeline.labels(trace)
  if notes[name] then
    local self = timeline.new(name, notes[name])
    if trace:has "samples" then
      local within = (how.from or how.to) and { min = how.from, max = how.to } or nil
      self:load(trace:table("samples", how):where { timeline = name, time = within })
    end
    return self
  end
  name = name or how.heap
  for _, heap in ipairs(trace:heaps()) do
    if heap.name == (name or heap.name) then
      return of_heap(trace, heap.name, how)
    end
    labels[#labels + 1] = heap.name
  end
  local message = string.format(
    "the trace has no timeline or heap%s; it has: %s",
    name and (" named %q"):format(tostring(name)) or "",
    #labels > 0 and table.concat(labels, ", ") or "none"
  )
  error(message, 0)
end

return timeline
