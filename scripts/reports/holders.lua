local yp = require "yprof"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local holding = require "yprof.helpers.holding"
local reach = require "yprof.helpers.reach"
local words = require "yprof.helpers.words"

local SHARED, HOLDER_KEYS = holding.SHARED, holding.KEYS
local REACHABLE = { reach = "reachable" }
local CHAIN_COLUMNS = "pointer:text address:address bytes:bytes " .. heap.SITE_COLUMNS

---@param row table with the HOLDER_KEYS
---@return string
local function name_of(row)
  return (row.holder == SHARED and "what %s shares" or "%s"):format(words.name(row.root))
end

---@param row table with the HOLDER_KEYS; in a stretch, it has no `root`
---@return string
local function roots_of(row)
  if row.holder ~= SHARED then
    return words.name(row.holder)
  end
  return row.root and words.name(row.root) .. " and other roots" or "Several roots"
end

---@param measured table[]
---@param option string
---@param index integer
---@return table
local function snapshot_numbered(measured, option, index)
  for _, snapshot in ipairs(measured) do
    if snapshot.index == index then
      return snapshot
    end
  end
  local first, last = measured[1].index, measured[#measured].index
  local message = "%s: no snapshot %d measured reach; the first that did is %d, and the last %d"
  error(message:format(option, index, first, last), 0)
end

---The snapshot to describe in each process, and the earlier one to compare it with, if any.
---@param measured table[]
---@param opt table
---@return table[] chosen
---@return {old: table[], new: table[]} compared
local function choose_snapshots(measured, opt)
  local since = opt.since and snapshot_numbered(measured, "since", opt.since)
  local wanted = opt.snapshot and snapshot_numbered(measured, "snapshot", opt.snapshot)
  if since and wanted and (since.image ~= wanted.image or since.index >= wanted.index) then
    error("since must name an earlier snapshot of the same process", 0)
  end
  local only, candidates, first = wanted or since, {}, {}
  for _, each in ipairs(measured) do
    if
      (not only or each.image == only.image)
      and each.index >= (opt.since or 0)
      and each.index <= (opt.snapshot or each.index)
    then
      candidates[#candidates + 1], first[each.image] = each, first[each.image] or each
    end
  end
  local chosen, compared = reach.last(candidates), { old = {}, new = {} }
  for _, each in ipairs(chosen) do
    if first[each.image] ~= each then
      table.insert(compared.old, first[each.image])
      table.insert(compared.new, each)
    end
  end
  return chosen, compared
end

---Adds the holder's `sites`, largest first, and names the first of them.
---@param view yprof.helpers.View
---@param held yprof.Query
---@param holder table
local function add_sites(view, held, holder)
  holder.sites = holder.sites or view:sites(held:where(holding.same(holder)))
  holder.site = heap.largest(holder.sites, 1, "bytes")[1].site
end

---@param holder table
---@return string
local function describe(holder)
  local part = holder.sites[1].bytes
  local source = part * 2000 >= holder.bytes * 1999 and ""
    or (", %s of it"):format(words.share(part, holder.bytes))
  return ("%s %s %s%s from %s."):format(
    roots_of(holder),
    holder.holder == SHARED and "share" or "holds",
    words.blocks(holder),
    source,
    words.name(holder.site)
  )
end

---The holder to show in detail: the largest, or that of this name, or with it in its own.
---@param holders table[] largest first
---@param asked string?
---@return table?
local function featured(holders, asked)
  if not asked or asked == "" then
    return holders[1]
  end
  local similar
  for _, holder in ipairs(holders) do
    if holder.holder == asked then
      return holder
    end
    local name = holder.holder == SHARED and SHARED .. " " .. (holder.root or "") or holder.holder
    similar = similar or name:find(asked, 1, true) and holder
  end
  return similar or error(('no holder has "%s" in its name'):format(asked), 0)
end

---The pointers from a holder's root to one of its blocks. Of several processes, that in which it
---holds the most from its first site.
---@param view yprof.helpers.View
---@param held yprof.Query
---@param holder table?
---@return table[]
local function find_chain(view, held, holder)
  local rows = {}
  if holder and view.trace:has "chains" then
    local most = held:where(holding.same(holder)):where { site = holder.site }
    local snapshot = most:group("snapshot"):top(1, "bytes"):at(1)
    local links = view.trace:table("chains"):where { snapshot = assert(snapshot).snapshot }
    local previous = 0
    for _, link in ipairs(links:where(holding.same(holder)):rows()) do
      if link.position <= previous then
        break -- that of another holder with the same name
      elseif link.position > previous + 1 then
        rows[#rows + 1] = { pointer = words.count(link.position - previous - 1, "more block") }
      end
      local offset = ("+0x%x"):format(link.offset)
      link.pointer = link.position == 1 and link.root .. (link.offset > 0 and " " .. offset or "")
        or offset
      rows[#rows + 1], previous = link, link.position
    end
  end
  return rows
end

---@param old yprof.Query
---@param new yprof.Query
---@param keys string[]
---@return table[] rows of the keys, `delta`, `old` and `new`; the largest gain first
local function changes(old, new, keys)
  local rows, by_key, changed = {}, {}, {}
  for _, side in ipairs { { "old", old }, { "new", new } } do
    for group in side[2]:group(table.unpack(keys)):each() do
      local key = ""
      for _, name in ipairs(keys) do
        key = key .. (group[name] or "") .. "\0"
      end
      if not by_key[key] then
        group.old, group.new = 0, 0
        by_key[key], rows[#rows + 1] = group, group
      end
      by_key[key][side[1]] = group.bytes
    end
  end
  for _, row in ipairs(rows) do
    row.delta = row.new - row.old
    changed[#changed + 1] = row.delta ~= 0 and row or nil
  end
  return heap.largest(changed, #changed, "delta")
end

---@param compared {old: table[], new: table[]}
---@return string
local function describe_period(compared)
  if #compared.old > 1 then
    return "Since each process's first snapshot"
  end
  local old, new = compared.old[1], compared.new[1]
  local text = "Between snapshots %d at %s and %d at %s"
  return text:format(old.index, words.time(old.time), new.index, words.time(new.time))
end

---@param view yprof.helpers.View
---@param compared {old: table[], new: table[]}
---@param top integer
---@param out yprof.Output
---@return table[] grown the holders that grew, each with the `site` that added the most
local function describe_growth(view, compared, top, out)
  if #compared.old == 0 then
    return {}
  end
  local old, new = reach.rows(view.trace, compared.old), reach.rows(view.trace, compared.new)
  local grown = {}
  for _, row in ipairs(changes(old:where(REACHABLE), new:where(REACHABLE), HOLDER_KEYS)) do
    if row.delta > 0 and #grown < math.max(top, 1) then
      local same = holding.same(row)
      row.site = changes(old:where(same), new:where(same), { "site" })[1].site
    end
    grown[#grown + 1] = row.delta > 0 and row or nil
  end
  local period, most = describe_period(compared), grown[1]
  if most then
    local text = "%s, %s grew most: by %s, mainly from %s."
    out:text(text, period, name_of(most), words.bytes(most.delta), words.name(most.site))
  else
    out:text("%s, no holder grew.", period)
  end
  local lost = reach.unreachable(new):sum "bytes" - reach.unreachable(old):sum "bytes"
  if lost > 0 then
    out:text("In that time, lost bytes rose by %s; see the leaks report.", words.bytes(lost))
  end
  return heap.largest(grown, top, "delta")
end

---@param view yprof.helpers.View
---@param chosen table[] snapshots
---@param found yprof.Query what they found
---@param total {count: integer, bytes: integer?}
---@return string
local function describe_whole(view, chosen, found, total)
  local when = #chosen > 1 and "in " .. words.count(#chosen, "process", "processes")
    or chosen[1].reason == "exit" and "at exit"
    or ("in snapshot %d, at %s"):format(chosen[1].index, words.time(chosen[1].time))
  local lost = view:total(reach.unreachable(found))
  return ("Reachable %s: %s.%s"):format(
    when,
    total.count > 0 and words.blocks(total) or "nothing",
    lost.count > 0 and (" Held by no one: %s; see the leaks report."):format(words.blocks(lost))
      or ""
  )
end

---@class yprof.reports.Holdings
---@field total {count: integer?, bytes: integer?}
---@field holders table[] the largest
---@field shown table? the holder whose sites and chain are shown
---@field chain table[]
---@field held yprof.Query? the reachable rows of the table `reach`
---@field grown table[]

---Finds the holders, and says what they hold.
---@param view yprof.helpers.View
---@param scans yprof.helpers.Scans
---@param opt table
---@param out yprof.Output
---@return yprof.reports.Holdings
local function describe_holdings(view, scans, opt, out)
  local chosen, compared = choose_snapshots(scans.measured, opt)
  local found = view.stretch and scans.rows or reach.rows(view.trace, chosen)
  local held = found:where(REACHABLE)
  local total, all = view:total(held), held:group(table.unpack(holding.keys(view))):rows()
  local holders = heap.largest(all, opt.top, "bytes")
  for _, holder in ipairs(holders) do
    add_sites(view, held, holder)
    holder.share = words.ratio(holder.bytes, total.bytes)
  end
  local shown = featured(all, opt.holder)
  if shown then
    add_sites(view, held, shown)
    out:text("%s", describe(shown))
  end
  local grown = view.stretch and {} or describe_growth(view, compared, opt.top, out)
  out:text("%s", describe_whole(view, chosen, found, total))
  return {
    total = total,
    holders = holders,
    shown = shown,
    chain = view.stretch and {} or find_chain(view, held, shown),
    held = held,
    grown = grown,
  }
end

---@param view yprof.helpers.View
---@param found yprof.reports.Holdings
---@param top integer
---@param out yprof.Output
local function show_tables(view, found, top, out)
  local function show(key, title, rows)
    out:table(key, rows, { title = title, detail = rows:count() == 0 })
  end
  local shown = found.shown
  local name = shown and roots_of(shown):gsub("^Several ", "several ") or "the largest holder"
  show("holders", "Holders", holding.table(holding.COLUMNS .. " site:text", found.holders))
  if found.held then
    holding.open_rows(found.holders, found.held, out)
  end
  local columns = "delta:bytes old:bytes new:bytes holder:text nearest:text site:text"
  show("growth", "Holders that grew", holding.table(columns, found.grown))
  show("sites", "Held by " .. name, view:site_table(shown and shown.sites or {}, top))
  show("chain", "One chain of pointers", words.table(CHAIN_COLUMNS, found.chain))
  if shown then
    local own = found.held:where(holding.same(shown))
    explore.callers(out, "sites", own, "bytes")
    view:flame(out, "holder_flame", own, "Held by " .. name)
    view:flame(out, "flame", found.held, "Reachable")
  end
end

return yp.analysis {
  summary = "Which global, thread or mapping keeps the reachable memory, and which grew",
  options = heap.options({
    holder = { type = "text", help = "show this holder's sites and chain, not the largest's" },
    snapshot = { type = "integer", help = "the snapshot to describe; by default the last" },
    since = { type = "integer", help = "the snapshot to compare with; by default the first" },
  }, 5),
  run = function(trace, opt, out)
    if (opt.from or opt.to) and (opt.snapshot or opt.since) then
      error("from and to look at the last snapshot, so they do not go with snapshot or since", 0)
    end
    opt.top = out.interactive and opt.top >= 0 and math.max(opt.top, holding.PAGE_ROWS) or opt.top
    local view = heap.view(trace, opt)
    local scans = reach.scans(view)
    local found = scans.rows and describe_holdings(view, scans, opt, out)
      or { total = {}, holders = {}, chain = {}, grown = {} }
    if scans.why then
      out:text("Holders were %s.", reach.gaps(scans)[1])
    end
    view:caveats(out)
    view:values(out, {
      { "reachable_bytes", found.total.bytes, "bytes", "Reachable" },
      { "reachable_blocks", found.total.count, "count", "Blocks" },
    })
    show_tables(view, found, opt.top, out)
  end,
}
