-- The sentences of the reports `cpu` and `waits`.
local scene = require "scene"

local cases = {}

-- Of a game with this step in one frame.
local function says(step, report, options, part)
  local text = scene.report(scene.play { [50] = step }, report, options).text
  assert(text:find(part, 1, true), ("expected %q in:\n%s"):format(part, text))
end

function cases.name_a_thread_only_if_it_has_most_of_a_wait()
  for on_main, wanted in pairs { [30] = "on 3 threads", [90] = "mostly on thread main" } do
    says(function(main, game)
      game.worker:at(main.now):wait(30, "work;store", "write", "io")
      game.loader:at(main.now):wait(30, "load;store", "write", "io")
      main:wait(on_main, "main;store", "write", "io")
    end, "waits", {}, ("in store (write, %s)"):format(wanted))
  end
end

function cases.count_a_futex_in_a_lock_as_blocked()
  local function step(main)
    main:wait(70, "main;update;std::sys::sync::Mutex::lock_contended", "futex", "futex")
    main:wait(5000, "main;idle;std::sync::Condvar::wait", "futex", "futex")
  end
  says(step, "waits", {}, "blocked on locks and I/O for 70.0 ms, 100.0% of it in update")
  says(step, "waits", { kind = "lock" }, "for 70.0 ms, 100.0% of it in update")
  says(step, "waits", { kind = "futex" }, "for others for 5.00 s, 100.0% of it in idle")
end

function cases.give_no_all_clear_for_what_the_options_leave_out()
  says(nil, "waits", { kind = "io" }, "the threshold, within the options that were set.")
  says(nil, "cpu", { from = "1h" }, "No CPU time was sampled, within the options that were set.")
end

function cases.name_no_wrapper_as_the_caller()
  says(function(main)
    main:run(9000, "main;build;xmalloc;_int_malloc@/usr/lib/libc.so.6")
  end, "cpu", {}, "in _int_malloc, mostly under build.")
end

function cases.name_no_function_without_a_sample()
  says(function(main, game)
    local guess = { time = main.now, duration = scene.ns(2), own = false, estimated = true }
    guess.stack = main:stack "main;load"
    game.helper:add("cpu", guess)
  end, "cpu", { thread = "helper" }, "2.00 ms of CPU time, in which no sample fell.")
end

return cases
