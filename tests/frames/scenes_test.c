/* Runs the cases of the Lua files beside it: reports on traces whose every row is known. */
#include <criterion/criterion.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

#include "lua/native.h"
#include "query/scripted_recorder.h"

static void run_case(const char *file, const char *name)
{
    static const open_options how;
    setenv("YPROF_PATH", SOURCE_DIR "/scripts:" SOURCE_DIR "/scripts/reports", 1);
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    native_install(L, &how);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    scripted_recorder_open(L);
    lua_setfield(L, -2, "scripted_recorder");
    lua_pushstring(L, file);
    lua_setglobal(L, "file");
    lua_pushstring(L, name);
    lua_setglobal(L, "case");
    const int status = luaL_dostring(L, "package.path = [[" SOURCE_DIR
                                        "/tests/frames/?.lua;" SOURCE_DIR "/tests/query/?.lua]]\n"
                                        "assert(xpcall(require(file)[case], debug.traceback))");
    cr_assert_eq(status, LUA_OK, "%s", lua_tostring(L, -1));
    lua_close(L);
}

#define CASE_OF(suite, name)                                                                       \
    Test(suite, name)                                                                              \
    {                                                                                              \
        run_case(#suite "_test", #name);                                                           \
    }
#define CASE(name) CASE_OF(scenes, name)

CASE_OF(thread_reports, name_a_thread_only_if_it_has_most_of_a_wait)
CASE_OF(thread_reports, count_a_futex_in_a_lock_as_blocked)
CASE_OF(thread_reports, give_no_all_clear_for_what_the_options_leave_out)
CASE_OF(thread_reports, name_no_wrapper_as_the_caller)
CASE_OF(thread_reports, name_no_function_without_a_sample)

CASE(a_function_that_ran_longer)
CASE(two_functions_are_named_and_many_by_their_caller)
CASE(time_in_libraries_is_their_callers)
CASE(unnamed_code_adds_up_by_module)
CASE(a_stripped_program_is_explained_by_modules_and_calls)
CASE(what_starts_a_program_and_what_records_it_are_no_causes)
CASE(a_few_samples_are_no_cause)
CASE(a_sample_does_not_bring_the_time_of_earlier_frames)
CASE(a_blocked_read_is_waiting)
CASE(a_drivers_call_counts_once)
CASE(a_lock_leads_to_its_holder_and_on)
CASE(a_holder_that_was_preempted)
CASE(a_holder_without_a_name_has_its_number)
CASE(what_a_holder_does_after_it_let_go_is_no_cause)
CASE(a_condition_leads_to_the_thread_that_did_something_unusual)
CASE(other_threads_are_no_cause_unless_it_waited)
CASE(preemption_and_recording_are_not_the_programs)
CASE(a_large_block_is_no_cause_of_time_off_the_processor)
CASE(a_frame_is_not_bound_by_the_cpu_for_lack_of_evidence)
CASE(a_site_beyond_its_usual_rate)
CASE(an_older_trace_gets_no_cause_and_a_hint)
CASE(the_innermost_span_that_grew)
CASE(a_span_that_is_numbered_by_frame_has_a_usual_time)
CASE(a_span_counts_in_the_frames_that_it_overlaps)
CASE(passes_of_one_label_stay_apart)
CASE(many_passes_that_each_grew_a_little_add_up)
CASE(a_pass_that_the_thread_did_not_wait_for_is_no_cause)
CASE(warm_up_is_set_apart_and_explained)
CASE(a_hitch_after_steady_frames_or_in_a_short_run_is_no_warm_up)
CASE(each_process_has_its_own_warm_up_and_median)
CASE(any_frame_can_be_explained)
CASE(the_overview_and_the_page_give_the_same_cause)
CASE(a_snapshot_is_not_the_programs_wait)
CASE(a_frame_is_set_apart_if_only_a_snapshot_made_it_slow)
CASE(a_long_snapshot_hides_no_hitch)
CASE(a_held_frame_is_judged_by_its_own_process)
CASE(a_snapshot_counts_only_in_the_frame_of_its_time)
CASE(snapshots_are_no_obstacle_to_tables_without_threads)
