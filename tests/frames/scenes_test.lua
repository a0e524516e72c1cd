local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local scene = require "scene"
local equal, ns = ref.equal, scene.ns

local cases = {}

local OLD_TRACE = { without = { cpu = true, waits = true } }

local function contains(text, part)
  assert(text:find(part, 1, true), ("expected %q in:\n%s"):format(part, text))
end

local function lacks(text, part)
  assert(not text:find(part, 1, true), ("did not expect %q in:\n%s"):format(part, text))
end

-- Plays a game with this step in frame 50, and returns that frame's row and the whole report.
local function explain(step, how, options)
  local report = scene.report(scene.play({ [50] = step }, how), "slowest-frames", options)
  equal(report.frames[1].frame, 50)
  return report.frames[1], report
end

local function navmesh(main)
  main:run(80, "main;tick;think;rebuild_navmesh")
end

function cases.a_function_that_ran_longer()
  for _, tick in ipairs { 1, 4 } do
    local frame, report = explain(navmesh, { tick = tick })
    equal(frame.cause, "rebuild_navmesh ran for 80.0 ms")
    equal(frame.unexplained, 0)
    equal(frame.bound, "CPU")
    equal(report.causes[1].thread, "main")
    equal(#report.sites, 0)
    lacks(report.text, "--frames")
  end
  local frame = explain(function(main)
    main:run(15, "main;tick;update")
  end)
  equal(frame.cause, "update ran 15.0 ms longer")
end

function cases.two_functions_are_named_and_many_by_their_caller()
  local frame = explain(function(main)
    main:run(30, "main;tick;a"):run(50, "main;tick;b")
  end)
  equal(frame.cause, "b ran for 50.0 ms; a ran for 30.0 ms")
  frame = explain(function(main)
    for part = 1, 10 do
      main:run(8, "main;load_level;part_" .. part)
    end
  end)
  equal(frame.cause, "load_level ran for 80.0 ms")
end

function cases.time_in_libraries_is_their_callers()
  local frame = explain(function(main)
    main:run(80, "main;copy_mesh;std::vector<int>::assign;memcpy@/usr/lib/libc.so.6")
  end)
  equal(frame.cause, "copy_mesh ran for 80.0 ms, mostly in std::vector<int>::assign")
  frame = explain(function(main)
    main:run(80, "main;load_png;png_read@/usr/lib/libpng.so.16;inflate@/usr/lib/libz.so.1")
  end)
  equal(frame.cause, "load_png ran for 80.0 ms, mostly in inflate")
end

function cases.unnamed_code_adds_up_by_module()
  local function scattered(caller)
    return function(main)
      for offset = 1, 40 do
        local place = "libLLVM.so+0x%x@/usr/lib/libLLVM.so"
        main:run(2, ("%s;" .. place .. ";" .. place):format(caller, offset, 100 + offset))
      end
    end
  end
  local named = explain(scattered "main;link")
  equal(named.cause, "link ran for 80.0 ms, mostly in unnamed code in libLLVM.so")
  equal(explain(scattered "game+0x10;game+0x20").cause, "code in libLLVM.so ran for 80.0 ms")
end

function cases.a_stripped_program_is_explained_by_modules_and_calls()
  local frame = explain(function(main)
    for way = 1, 10 do
      main:run(8, ("game+0x10;read_%d@/usr/lib/libpng.so;inflate@/usr/lib/libz.so"):format(way))
    end
    main:wait(60, "game+0x10", "glCompileShader", "compile")
    main:wait(50, "game+0x20", "glLinkProgram", "compile")
  end)
  equal(
    frame.cause,
    "code in libz.so ran for 80.0 ms, mostly in inflate; "
      .. "unnamed code in game spent 60.0 ms in glCompileShader; "
      .. "unnamed code in game spent 50.0 ms in glLinkProgram"
  )
end

function cases.what_starts_a_program_and_what_records_it_are_no_causes()
  local start = "game+0x8;__libc_start_main@/usr/lib/libc.so.6;game+0x10;"
  local frame = explain(function(main)
    for library = 1, 10 do
      local callee = ("f%d@/usr/lib/lib%d.so"):format(library, library)
      main:run(8, start .. "hook_swap@/lib/libyprof_gl.so;" .. callee)
    end
  end)
  equal(frame.cause, "unnamed code in game ran for 80.0 ms")
end

function cases.a_few_samples_are_no_cause()
  local frame = explain(function(main)
    main:run(8, "main;lucky"):vanish(6)
  end, { tick = 4 })
  equal(frame.cause, nil)
  equal(frame.unexplained, ns(14))
end

function cases.a_sample_does_not_bring_the_time_of_earlier_frames()
  local frame = explain(function(main)
    for _ = 1, 3 do
      main:vanish(1)
      main:add("cpu", { time = main.now, duration = ns(12), stack = main:stack "main;old" })
    end
    main:wait(40, "main;read_save", "read", "io")
  end)
  equal(frame.cause, "read_save waited 40.0 ms in read")
end

function cases.a_blocked_read_is_waiting()
  local frame = explain(function(main)
    main:wait(80, "main;read_save;fread@/usr/lib/libc.so.6", "read", "io")
  end)
  equal(frame.cause, "read_save waited 80.0 ms in read")
  equal(frame.bound, "waiting")
  equal(frame.unexplained, 0)
end

function cases.a_drivers_call_counts_once()
  local frame = explain(function(main)
    main:compile(80, "main;make_material")
  end)
  equal(frame.cause, "make_material spent 80.0 ms in vkCreateGraphicsPipelines")
  equal(frame.bound, "CPU")
end

function cases.a_lock_leads_to_its_holder_and_on()
  local frame, report = explain(function(main, game)
    game.worker:at(main.now - ns(200)):run(278, "work;decompress")
    game.loader:at(main.now - ns(150)):wait(229, "load", "pthread_join", "join", game.worker)
    main:wait(80, "main;fetch_asset", "pthread_mutex_lock", "lock", game.loader)
  end)
  equal(
    frame.cause,
    'fetch_asset waited 80.0 ms in pthread_mutex_lock for the thread "loader", where load waited '
      .. '79.0 ms in pthread_join for the thread "worker", where decompress ran for 78.0 ms'
  )
  equal(report.causes[3].thread, "worker")
end

function cases.a_holder_that_was_preempted()
  local frame = explain(function(main, game)
    game.loader:at(main.now):preempt(69):run(10, "load;parse")
    main:wait(80, "main;fetch_asset", "pthread_mutex_lock", "lock", game.loader)
  end)
  contains(frame.cause, '"loader" (preempted for 69.0 ms), where parse ran for 10.0 ms')
end

function cases.a_holder_without_a_name_has_its_number()
  local frame = explain(function(main, game)
    game.unnamed:at(main.now):run(79, "load;parse")
    main:wait(80, "main;fetch_asset", "pthread_join", "join", game.unnamed)
  end)
  contains(frame.cause, "in pthread_join for thread 105, where parse ran")
end

function cases.what_a_holder_does_after_it_let_go_is_no_cause()
  local frame = explain(function(main, game)
    game.loader:at(main.now + ns(1)):wait(500, "idle", "sem_wait", "semaphore")
    main:wait(80, "main;fetch_asset", "pthread_mutex_lock", "lock", game.loader)
  end)
  equal(frame.cause, 'fetch_asset waited 80.0 ms in pthread_mutex_lock for the thread "loader"')
end

function cases.a_condition_leads_to_the_thread_that_did_something_unusual()
  local function waits_for(work)
    return explain(function(main, game)
      work(game, main.now)
      main:wait(80, "main;finish_jobs", "pthread_cond_wait", "condition")
    end).cause
  end
  local waited = "finish_jobs waited 80.0 ms in pthread_cond_wait"
  -- The audio thread runs for most of the wait, as it always does.
  equal(waits_for(function() end), waited)
  equal(
    waits_for(function(game, now)
      game.worker:at(now):run(79, "work;skin")
      game.helper:at(now):run(60, "work;skin")
      game.loader:at(now):wait(80, "idle", "pthread_cond_wait", "condition")
    end),
    waited .. ', while on the thread "worker" skin ran for 79.0 ms'
  )
  equal(
    waits_for(function(game, now)
      game.loader:at(now):wait(79, "load", "pread", "io")
    end),
    waited .. ', while on the thread "loader" load waited 79.0 ms in pread'
  )
  -- One that was done long before.
  equal(
    waits_for(function(game, now)
      game.worker:at(now):run(50, "work;autosave")
    end),
    waited
  )
  -- One that goes on afterwards, and two that could each be it.
  equal(
    waits_for(function(game, now)
      game.worker:at(now):run(400, "work;bake_lightmaps")
    end),
    waited
  )
  equal(
    waits_for(function(game, now)
      game.worker:at(now):run(79, "work;skin")
      game.helper:at(now):run(79, "work;compress")
    end),
    waited
  )
end

function cases.other_threads_are_no_cause_unless_it_waited()
  local function step(main, game)
    game.worker:at(main.now):allocate(5000, 4096, "work;parse", 80):run(80, "work;parse")
    main:vanish(80)
  end
  local frame, report = explain(step)
  equal(frame.cause, nil)
  equal(frame.unexplained, ns(80))
  contains(report.text, "no cause was found, but its thread was not running for 80.0 ms.")
  equal(#report.sites, 1)
  equal(report.sites[1].thread, "worker")
  equal(explain(step, OLD_TRACE).cause, nil)
end

function cases.preemption_and_recording_are_not_the_programs()
  local frame, report = explain(function(main)
    main:span("ai", function()
      main:preempt(60):run(1, "main;tick;update"):run(20, "[yprof]", true)
    end)
  end)
  equal(frame.cause, nil)
  equal(frame.unexplained, ns(1))
  contains(report.text, "Of its extra 81.0 ms, 60.0 ms was preemption and 20.0 ms was the cost of")
  equal(report.causes[1].kind, "preempted")
  equal(report.causes[2].grew, ns(20))

  frame = explain(function(main)
    for _ = 1, 10 do
      main:preempt(19):run(1, "main;rebuild_navmesh")
    end
  end)
  equal(frame.cause, "rebuild_navmesh ran for 10.0 ms")
  equal(frame.bound, "CPU")
end

function cases.a_large_block_is_no_cause_of_time_off_the_processor()
  local frame = explain(function(main)
    main:allocate(1, 1 << 30, "main;reserve"):vanish(200)
  end)
  equal(frame.cause, nil)
  equal(frame.bound, "waiting")
end

function cases.a_frame_is_not_bound_by_the_cpu_for_lack_of_evidence()
  local frame = explain(function(main)
    main:wait(80, "main;read_save", "read", "io")
  end, {
    without = OLD_TRACE.without,
    every = function(main)
      main:pass(1, "draw")
    end,
  })
  equal(frame.bound, nil)
end

function cases.a_site_beyond_its_usual_rate()
  local function burst(main)
    main:allocate(20000, 48, "main;spawn", 15):run(15, "main;spawn")
  end
  equal(explain(burst).cause, "spawn ran for 15.0 ms and allocated 938 KiB in 20,000 blocks")
  local frame, report = explain(burst, OLD_TRACE)
  equal(frame.cause, "spawn allocated 938 KiB in 20,000 blocks during it")
  assert(frame.unexplained < ns(1))
  equal(#report.sites, 1)
  equal(report.sites[1].usual, 0)

  contains(explain(function(main)
    main:allocate(20000, 48, "main;spawn", 100):preempt(90):run(10, "[yprof]", true)
  end).cause, "spawn allocated")

  -- Neither a few small blocks nor a large one that something else outweighs.
  equal(explain(function(main)
    main:allocate(30, 64, "main;log", 80):vanish(80)
  end, OLD_TRACE).cause, nil)
  equal(explain(function(main)
    navmesh(main:allocate(1, 1 << 30, "main;reserve"))
  end).cause, "rebuild_navmesh ran for 80.0 ms")
end

function cases.an_older_trace_gets_no_cause_and_a_hint()
  local frame, report = explain(navmesh, OLD_TRACE)
  equal(frame.cause, nil)
  equal(frame.unexplained, ns(80))
  contains(report.text, "Frame 50 took 90.0 ms; no cause was found.")
  contains(report.text, "record with --frames")
  equal(#report.sites, 0)
end

function cases.the_innermost_span_that_grew()
  local function nested(main, game)
    main:span("frame", function()
      main:span("ai", function()
        main:span("ai", function()
          main:vanish(game.frame == 50 and 81 or 1)
        end)
      end)
      main:span("physics", function()
        main:vanish(2)
      end)
    end)
  end
  local trace = scene.play({}, { every = nested, without = OLD_TRACE.without })
  local report = scene.report(trace, "slowest-frames")
  equal(report.frames[1].cause, 'the span "ai" grew by 80.0 ms')
  equal(report.frames[1].unexplained, 0)
  equal(#report.spans, 2)
  equal(report.spans[1].duration, ns(81))
  equal(report.spans[1].usual, ns(1))

  local physics = ref.where(scene.report(trace, "frames").spans, { name = "physics" })[1]
  equal(physics.p50, ns(2))
  equal(physics.total, ns(200))
  equal(physics.frames, 100)
end

function cases.a_span_that_is_numbered_by_frame_has_a_usual_time()
  local function numbered(main, game)
    main:span("tick " .. game.frame, function()
      main:vanish(30)
    end)
  end
  local frame = explain(function(main)
    main:span("level 2", function()
      main:vanish(80)
    end)
  end, { every = numbered, without = OLD_TRACE.without })
  equal(frame.cause, 'the span "level 2" grew by 80.0 ms')
end

function cases.a_span_counts_in_the_frames_that_it_overlaps()
  local frame = explain(function(main)
    main:add("spans", { name = "level", time = 0, duration = ns(1000) })
    main:add("spans", { name = "draw", time = main.now - ns(1), duration = ns(81) })
    main:vanish(80)
  end, OLD_TRACE)
  equal(frame.cause, 'the span "draw" grew by 80.0 ms')
end

local function two_pipelines(main, game)
  local late = game.frame == 50 and 80 or 0
  main:pass(1 + late, "scale", { id = 1, pipeline = "luma" })
  main:wait(1 + late, "main;render", "vkWaitForFences", "gpu")
  main:pass(2, "scale", { id = 2, pipeline = "chroma" })
  main:pass(1, "sky", { id = 3, pipeline = "sky" })
end

function cases.passes_of_one_label_stay_apart()
  local trace = scene.play({}, { every = two_pipelines })
  local frame = scene.report(trace, "slowest-frames").frames[1]
  equal(
    frame.cause,
    'the pass "scale" (luma) grew by 80.0 ms; render waited 80.0 ms in vkWaitForFences'
  )
  equal(frame.bound, "GPU")
  local passes = scene.report(trace, "frames").passes
  equal(#passes, 3)
  equal(passes[1].pipeline, "chroma")
  equal(passes[2].p50, ns(1))
  equal(passes[3].pipeline, nil)
end

function cases.many_passes_that_each_grew_a_little_add_up()
  local frame = explain(function(main)
    for id = 1, 10 do
      main:pass(8, "tile", { id = id }):vanish(8)
    end
  end, OLD_TRACE)
  equal(frame.cause, "10 passes on the GPU grew by 80.0 ms together")
  equal(frame.unexplained, 0)
end

function cases.a_pass_that_the_thread_did_not_wait_for_is_no_cause()
  for _, origin in ipairs { "layer", "opengl" } do
    local frame = explain(function(main)
      main:pass(80, "all", { origin = origin }):wait(80, "main;read_save", "read", "io")
    end)
    equal(frame.cause, "read_save waited 80.0 ms in read")
    equal(frame.bound, origin == "layer" and "GPU" or "waiting")
  end
  local frame = explain(function(main)
    main:pass(80, "all", { origin = "opengl" }):vanish(80)
  end, OLD_TRACE)
  equal(frame.cause, nil)
  frame = explain(function(main)
    main:pass(80, "all", { origin = "opengl" }):wait(80, "main;show", "glXSwapBuffers", "present")
  end)
  contains(frame.cause, 'the pass "all" grew by 80.0 ms')
  equal(frame.bound, "GPU")
end

local function compile(main)
  main:compile(300, "main;make_material")
end

function cases.warm_up_is_set_apart_and_explained()
  local trace = scene.play { [2] = compile, [4] = navmesh, [8] = navmesh }
  local report = scene.report(trace, "slowest-frames")
  equal(report.values.warm_up_frames, 4)
  equal(report.values.slow_frames, 1)
  equal(report.frames[1].frame, 8)
  contains(report.text, "4 frames are set apart as warm-up")
  contains(report.text, "frame 2, took 310 ms: make_material spent 300 ms in vkCreateGraphics")
  equal(scene.report(trace, "slowest-frames", { skip = 0 }).frames[1].frame, 2)
  equal(scene.report(trace, "slowest-frames", { skip = 3 }).values.slow_frames, 2)

  report = scene.report(trace, "frames")
  equal(report.values.frames, 100)
  equal(report.values.slowest_frame, 8)
  contains(report.text, "frame 2, took 310 ms")
  contains(scene.report(trace, "summary").text, "make_material spent 300 ms")
  contains(scene.report(trace, "summary").text, "slowest 90.0 ms")
  for _, page in ipairs { false, true } do
    local text = scene.report(trace, "summary", { skip = 0 }, page).text
    contains(text, "slowest 310 ms")
    contains(text, "Frame 2 took 310 ms")
    lacks(text, "set apart")
  end
end

function cases.a_hitch_after_steady_frames_or_in_a_short_run_is_no_warm_up()
  equal(scene.report(scene.play { [4] = navmesh }, "slowest-frames").frames[1].frame, 4)
  local short = scene.play({ navmesh }, { frames = 20 })
  equal(scene.report(short, "slowest-frames").frames[1].frame, 1)
end

function cases.each_process_has_its_own_warm_up_and_median()
  record.begin()
  local add = model.table("frames", "index:int time:int:time duration:int:duration thread:thread")
  for pid, how in ipairs { { usual = 10, warm_up = 3 }, { usual = 15, warm_up = 0 } } do
    local thread = model.process(pid, "game", 0, 1).threads[1]
    for index = 1, 100 do
      local ms = index <= how.warm_up and 500 or index == 60 and 90 or how.usual
      add(model.with({ index = index, time = ns(index * 500), duration = ns(ms) }, thread))
    end
  end
  local report = scene.report(record.open(ns(60000), true), "slowest-frames")
  equal(report.values.warm_up_frames, 3)
  contains(report.text, "2 of 197 frames")
  equal(report.frames[1].unexplained, ns(80))
  equal(report.frames[2].unexplained, ns(75))
end

function cases.any_frame_can_be_explained()
  local function slower(main)
    main:run(5, "main;cull")
  end
  local trace = scene.play { [1] = compile, [30] = slower, [50] = navmesh }
  local function frame(index)
    return scene.report(trace, "slowest-frames", { frame = index })
  end
  equal(frame(30).frames[1].cause, "cull ran for 5.00 ms")
  contains(frame(1).frames[1].cause, "make_material")
  local usual = frame(20)
  contains(usual.text, "Frame 20 took 10.0 ms, about the median")
  equal(usual.frames[1].cause, nil)
  equal(usual.time[1]["function"], "pace")
  equal(usual.time[1].duration, ns(6))
  equal(usual.time[2]["function"], "tick")
  equal(usual.time[2].duration, ns(4))
  ref.fails("there is no frame 101; the frames are 1 to 100", frame, 101)
end

function cases.the_overview_and_the_page_give_the_same_cause()
  local trace = scene.play({ [1500] = navmesh }, { frames = 2000, every = two_pipelines })
  local sentence = "Frame 1500 took 91.0 ms: rebuild_navmesh ran for 80.0 ms."
  contains(scene.report(trace, "summary").text, sentence)
  local page = scene.report(trace, "slowest-frames", nil, true)
  equal(page.frames[2].cause, "rebuild_navmesh ran for 80.0 ms")
  equal(page.passes[1].median, ns(1))
end

local function read_with_snapshot(ms)
  return function(main, game)
    game.tables.snapshots =
      model.table("snapshots", "time:int:time duration:int reason:string thread:thread")
    main:add("snapshots", { time = main.now, duration = ns(ms), reason = "request" })
    main:wait(80, "main;read_save", "read", "io")
  end
end

function cases.a_snapshot_is_not_the_programs_wait()
  local frame = explain(read_with_snapshot(78), nil, { frame = 50 })
  equal(frame.cause, "yprof stopped the process for 78.0 ms to take a snapshot")
  equal(frame.unexplained, ns(2))
  contains(explain(read_with_snapshot(1)).cause, "read_save waited")
end

function cases.a_frame_is_set_apart_if_only_a_snapshot_made_it_slow()
  local report = scene.report(scene.play { [50] = read_with_snapshot(78) }, "slowest-frames")
  equal(#report.frames, 0)
  contains(report.text, "yprof's own snapshot held up frame 50, which is set apart.")
  lacks(select(2, explain(read_with_snapshot(45))).text, "set apart")
end

-- Each process has 100 frames of its `usual` length, but frame 50 takes `long` and 51 `next`. A
-- snapshot of `pause` is dated `after` the start of frame 50. `more` adds other tables.
local function paused_games(games, more)
  record.begin()
  local add = model.table("frames", "index:int time:int:time duration:int:duration thread:thread")
  local pause = model.table("snapshots", "time:int:time duration:int reason:string thread:thread")
  for pid, game in ipairs(games) do
    local thread, time = model.process(pid, "game", 0, 1).threads[1], 0
    for index = 1, 100 do
      local duration = ns(index == 50 and game.long or index == 51 and game.next or game.usual)
      add(model.with({ index = index, time = time, duration = duration }, thread))
      if index == 50 and game.pause then
        local row = { time = time + ns(game.after or 0), duration = ns(game.pause) }
        pause(model.with(row, thread))
      end
      time = time + duration
    end
  end
  if more then
    more()
  end
  return record.open(ns(60000), true)
end

local function slowest_ms(games, more)
  return scene.report(paused_games(games, more), "frames").values.slowest_ns / ns(1)
end

function cases.a_long_snapshot_hides_no_hitch()
  equal(slowest_ms { { usual = 10, long = 2010, pause = 2000 } }, 10)
  equal(slowest_ms { { usual = 10, long = 2150, pause = 2000 } }, 2150)
end

function cases.a_held_frame_is_judged_by_its_own_process()
  local slow = { usual = 100 }
  equal(slowest_ms { slow, slow, { usual = 10, long = 650, pause = 500 } }, 650)
  local fast = { usual = 10 }
  equal(slowest_ms { fast, fast, { usual = 100, long = 600, pause = 500 } }, 100)
end

-- A snapshot is dated once the host has caught up, which can be late in its pause.
function cases.a_snapshot_counts_only_in_the_frame_of_its_time()
  local trace = paused_games { { usual = 10, long = 110, pause = 100, after = 70, next = 80 } }
  local report = scene.report(trace, "slowest-frames")
  contains(report.text, "snapshot held up frame 50,")
  equal(report.frames[1].frame, 51)
  lacks(report.frames[1].cause or "", "snapshot")
end

function cases.snapshots_are_no_obstacle_to_tables_without_threads()
  local function add_passes()
    model.table("passes", "frame:int duration:int:duration label:string") { frame = 1 }
  end
  equal(slowest_ms({ { usual = 10, long = 110, pause = 100 } }, add_passes), 10)

  local kinds = { "", "time:int:time", "thread:thread", "time:int:time thread:thread" }
  for _, columns in ipairs(kinds) do
    record.begin()
    local thread = model.process(1, "game", 0, 1).threads[1]
    local add = model.table("frames", "index:int duration:int:duration " .. columns)
    for index = 1, 100 do
      add { index = index, time = ns(index * 100), duration = ns(index == 50 and 90 or 10) }
    end
    local pause = model.table("snapshots", "time:int:time duration:int reason:string thread:thread")
    pause(model.with({ time = ns(5000), duration = ns(80) }, thread))
    equal(scene.report(record.open(ns(60000), true), "frames").values.slowest_ns, ns(90))
  end
end

return cases
