-- What `leaks` and the overview say: first what is lost, then what is merely not freed.
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local reach = require "yprof.helpers.reach"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

local lost = {}

---@class yprof.helpers.Findings
---@field view yprof.helpers.View
---@field leaks yprof.helpers.Leaks all that was not freed
---@field lost yprof.helpers.Sites? nil if it was not measured
---@field unfreed yprof.helpers.Sites what was not freed, and is not known to be lost
---@field reachable {count: integer, bytes: integer?}? all of it, also what is set apart
---@field live {count: integer, bytes: integer?} in processes that ran on
local Findings = {}
Findings.__index = Findings

---@param sites yprof.helpers.Sites
---@param part yprof.helpers.Sites
---@return yprof.helpers.Sites
local function subtract(sites, part)
  local rest, by_name = { count = 0, bytes = 0, modules = sites.modules }, {}
  for _, site in ipairs(part) do
    by_name[site.site or ""] = site
  end
  for _, site in ipairs(sites) do
    local less = by_name[site.site or ""] or { count = 0, bytes = 0 }
    if site.count > less.count then
      local count, bytes = site.count - less.count, math.max(site.bytes - less.bytes, 0)
      rest[#rest + 1] = setmetatable({ count = count, bytes = bytes }, { __index = site })
      rest.count, rest.bytes = rest.count + count, rest.bytes + bytes
    end
  end
  return rest
end

---@param view yprof.helpers.View
---@param opt table the values of suppress.options
---@return yprof.helpers.Findings
function lost.find(view, opt)
  local leaks = suppress.leaks(view, opt)
  local self = setmetatable({ view = view, leaks = leaks, unfreed = leaks.sites }, Findings)
  self.live = view.running and view:total(view:still_live()) or { count = 0 }
  if leaks.lost then
    local ended = leaks.lost.unmatched:except { image = reach.any(leaks.scans.running, "image") }
    self.lost = leaks.lost.sites
    self.unfreed = subtract(leaks.sites, view:sites(ended))
    self.reachable = view:total(leaks.scans.rows:where { reach = "reachable" })
    heap.largest(self.lost, 0, "bytes")
  end
  heap.largest(self.unfreed, 0, view.amount)
  return self
end

---@return boolean
function Findings:any_lost()
  return self.lost ~= nil and self.lost.count > 0
end

---What is lost was not freed either, so the rest needs a label of its own.
---@return string title of `unfreed`
function Findings:rest()
  return self:any_lost() and "Also not freed" or self.view:remains()
end

---Whether every process was scanned at its end, and left nothing behind.
---@return boolean
function Findings:is_clean()
  return #reach.gaps(self.leaks.scans) == 0
    and self.view.trace:info().complete
    and not self.view.running
    and not self:any_lost()
    and self.unfreed.count == 0
end

---@return string clause for a heap in which nothing remains to be listed
function Findings:nothing_left()
  local view = self.view
  return view.sample and "every sampled block was freed"
    or self.leaks.apart.count > 0 and "every block was freed or is set apart"
    or "every recorded block was freed"
end

---@return string clause for the scans that found nothing
function Findings:nothing_lost()
  local scans = self.leaks.scans
  return #scans.missed > 0 and "nothing is lost where it was measured"
    or (self.view.running or #scans.early > 0) and "nothing is lost so far"
    or "nothing is lost"
end

---The end of the overview's headline, such as "lost 4.14 KiB in 13 blocks, with 30.4 MiB in 70
---blocks not freed".
---@return string
function Findings:clause()
  local view, rest = self.view, {}
  if view.collected then
    return view.about .. words.blocks(self.unfreed) .. " " .. view:remains():lower()
  elseif self:is_clean() then
    return "no leaks"
  end
  if self.unfreed.count > 0 then
    local another = self:any_lost() and "another " or ""
    rest[1] = another .. view.about .. words.blocks(self.unfreed) .. " not freed"
  end
  if self.live.count > 0 then
    rest[#rest + 1] = view.about .. words.blocks(self.live) .. " still live"
  end
  local others = table.concat(rest, " and ")
  if not self.lost then
    return #rest > 0 and others or self:nothing_left()
  end
  local first = self:any_lost() and "lost " .. words.blocks(self.lost) or self:nothing_lost()
  return #rest > 0 and first .. ", with " .. others or first
end

---"4.00 KiB in 2 blocks, 75.0% of it from parse".
---@param sites yprof.helpers.Sites largest first
---@return string
function Findings:describe(sites)
  local view = self.view
  return ("%s%s, %s of it from %s"):format(
    view.about,
    words.blocks(sites),
    words.share(sites[1][view.amount], sites[view.amount]),
    words.name(sites[1].site)
  )
end

---Says where lost bytes were not measured, and why.
---@param out yprof.Output
function Findings:explain_gaps(out)
  for _, gap in ipairs(self.leaks.scans.expected and reach.gaps(self.leaks.scans) or {}) do
    out:text("Lost bytes were %s.", gap)
  end
end

---Says what is set apart, and what no longer is.
---@param out yprof.Output
function Findings:explain_apart(out)
  for _, excess in ipairs(self.leaks.excess) do
    out:text("%s", excess)
  end
  suppress.explain(self.leaks, out)
end

---The sentences that follow the overview's headline.
---@param out yprof.Output
function Findings:explain(out)
  self:explain_gaps(out)
  self:explain_apart(out)
end

---@return yprof.helpers.Value[]
function Findings:values()
  local total, scans = self.lost or {}, self.leaks.scans
  return {
    { "lost_bytes", total.bytes, "bytes", "Lost" },
    { "lost_blocks", total.count, "count" },
    { "not_freed_bytes", self.unfreed.bytes, "bytes", self:rest() },
    { "not_freed_blocks", self.unfreed.count, "count" },
    { "reachable_bytes", self.reachable and self.reachable.bytes, "bytes" },
    { "unscanned_processes", scans.expected and #scans.missed or nil, "count" },
  }
end

---What programs know as `leaked`. People see it only among the details, under a label that tells
---it from the headline's figure.
---@param leaked {count: integer, bytes: integer?}
---@param title string
---@param out yprof.Output
function lost.leaked_values(leaked, title, out)
  out:value("leaked_bytes", leaked.bytes, { title = title, unit = "bytes", detail = true })
  out:value("leaked_blocks", leaked.count, { title = title .. ", in blocks", detail = true })
end

---Splits the bytes of these rows into `direct` and `indirect`.
---@param rows table[]
---@param key "site"|"call_path"
---@param location_columns string
---@return yprof.Query
function Findings:split(rows, key, location_columns)
  local function identity(row)
    return key == "call_path" and row.call_path.id or row.site or ""
  end
  local indirect = {}
  if #rows > 0 then
    for row in self.leaks.lost.blocks:where({ reach = "indirect" }):group(key):each() do
      indirect[identity(row)] = row.bytes
    end
  end
  for _, row in ipairs(rows) do
    row.indirect = indirect[identity(row)] or 0
    row.direct, row.share = row.bytes - row.indirect, words.ratio(row.bytes, self.lost.bytes)
  end
  local amounts = "bytes:bytes share:ratio count:count direct:bytes indirect:bytes "
  return words.table(amounts .. location_columns, rows)
end

---@param top integer
---@param out yprof.Output
function Findings:show_lost_sites(top, out)
  local sites = self:split(heap.largest(self.lost or {}, top, "bytes"), "site", heap.SITE_COLUMNS)
  out:table("lost", sites, { title = "Lost", detail = not self:any_lost() })
  if self:any_lost() then
    explore.callers(out, "lost", self.leaks.lost.blocks, "bytes")
  end
end

---@param top integer
---@param out yprof.Output
function Findings:show_lost_stacks(top, out)
  local rows = self.lost and heap.largest_stacks(self.leaks.lost.blocks, top, "bytes") or {}
  out:table("lost_stacks", self:split(rows, "call_path", "stack:stack"), {
    title = "Largest lost stacks",
    detail = #rows == 0,
  })
end

---All that was not freed. People see it only if none of it is lost, and `not_freed` otherwise.
---@param key string
---@param top integer
---@param out yprof.Output
function Findings:show_all_sites(key, top, out)
  local sites = self.leaks.sites
  if out.interactive and self:any_lost() then
    return -- a page shows details too
  end
  out:table(key, self.view:site_table(sites, top), {
    title = self:any_lost() and "Not freed, lost or not" or self.view:remains(),
    detail = #sites == 0 or self:any_lost(),
  })
  explore.callers(out, key, self.leaks.blocks, self.view.amount)
end

---@param top integer
---@param out yprof.Output
function Findings:show_unfreed_sites(top, out)
  if self:any_lost() then
    local sites = self.view:site_table(self.unfreed, top)
    out:table("not_freed", sites, { title = self:rest(), detail = #self.unfreed == 0 })
    local rest = self.leaks.blocks:except { reach = { any = { "lost", "indirect" } } }
    explore.callers(out, "not_freed", rest, "bytes")
  end
end

---@param key string of the flame graph of all that was not freed
---@param out yprof.Output
function Findings:show_flames(key, out)
  if self:any_lost() then
    self.view:flame(out, "lost_flame", self.leaks.lost.blocks, "Lost")
  end
  local title = self:any_lost() and "Not freed, lost or not" or self.view:remains()
  self.view:flame(out, key, self.leaks.blocks, title)
end

return lost
