local yp = require "yprof"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local thread_time = require "yprof.helpers.thread_time"
local waits = require "yprof.helpers.waits"
local words = require "yprof.helpers.words"

local KINDS =
  "lock condition semaphore futex barrier join sleep poll io child signal gpu present compile"

---@param opt table
local function check_options(opt)
  for _, kind in ipairs(opt.kind or {}) do
    if not (" " .. KINDS .. " "):find(" " .. kind .. " ", 1, true) then
      error(('there is no kind "%s" (there are: %s)'):format(kind, KINDS:gsub(" ", ", ")), 0)
    end
  end
end

return yp.analysis {
  summary = "Where threads wait: on locks, I/O, sleeps, each other and the GPU",
  options = thread_time.options {
    kind = { type = "list", help = "only these kinds of wait, such as lock,io" },
  },
  prepare = check_options,
  run = function(trace, opt, out)
    check_options(opt)
    heap.fit_rows(opt, out)
    local function chosen_by(options)
      local all = thread_time.rows(trace, "waits", options)
      return opt.kind and #opt.kind > 0 and waits.of_kinds(all, opt.kind) or all
    end
    local rows = chosen_by(opt)
    local total = rows:sum "duration" or 0

    for _, sentence in ipairs(waits.describe(rows, opt)) do
      out:text("%s.", sentence)
    end
    thread_time.caveats(trace, out)
    heap.values(out, {
      { "wait_ns", total, "duration", "Time waited" },
      { "waits", rows:count(), "count", "Waits" },
      { "longest_ns", rows:max "duration", "duration", "Longest" },
      { "complete", trace:info().complete },
    })
    if out.interactive then
      local whole_run = chosen_by { process = opt.process, thread = opt.thread }
      explore.thread_time(trace, "waits", whole_run, opt, out)
      out:flame("flame", rows, { title = "Waits", weight = "duration" })
    end
    waits.show_sites(rows, opt.top, "sites", "Sites", out)
    local kinds = thread_time.longest(rows:group "kind", opt.top, total)
    out:table(
      "kinds",
      words.table("duration:duration share:ratio count:count kind:text", kinds),
      { title = "Kinds", detail = not out.interactive }
    )
    thread_time.breakdown(rows, total, opt, "count:count", out)
  end,
}
