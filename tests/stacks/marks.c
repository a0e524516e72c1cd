/* Stacks whose addresses alone would give a wrong name. */
#include "frames.h"

#ifdef __x86_64__

#define LAYERS FIXTURES "/layers.c"
#define WHOLE_LAYERS "1 _start;*;main;top_layer;middle_layer;lowest_layer"
#define NO_TABLES " -fno-asynchronous-unwind-tables -fno-unwind-tables "

static void build_and_record(const char *build)
{
    shell_ok("%s -o app", build);
    record_checked("./app");
}

static void assert_jumps(void)
{
    assert_stack(stacks_of(4001), "1 *;main;first_hop;second_hop;deep_end");
    assert_stack(stacks_of(4002), "1 *;main;first_maker;last_maker");
    assert_stack(stacks_of(4003), "1 *;main;forks;forks \\[tail call]");
    assert_stack(stacks_of(4004), "1 *;main;main \\[tail call]");
    assert_stack(stacks_of(4005), "1 *;main;callback;handle");
    assert_stack(stacks_of(4006), "1 *;main;plain_callback");
    assert_stack(stacks_of(4007), "1 *;main;first_printer;last_printer;*");
}

Test(marks, tail_calls_in_chains_and_through_pointers)
{
    build_and_record("gcc -O2 -g " FIXTURES "/jumps.c");
    assert_jumps();
    assert_stack(stacks_of(4008), "1 *;main;validate;complain");
    build_and_record("gcc -O2 -fno-pie -no-pie -fcf-protection " FIXTURES "/jumps.c");
    assert_jumps();
}

Test(marks, tail_calls_are_named_afterwards)
{
    shell_ok("gcc -O2 -g -Wl,--build-id " FIXTURES "/jumps.c -o whole && strip whole -o app");
    record("", "./app");
    shell_ok("DEBUGINFOD_URLS= yprof symbolize t.yprof --debug-dir .");
    assert_jumps();
}

Test(marks, a_wrapper_that_left_by_a_jump_needs_no_mark)
{
    build_and_record("gcc -O2 " FIXTURES "/allocator_hook.c");
    assert_stack(stacks_of(4001), "1 *;main");
}

Test(marks, a_wait_does_not_take_the_way_to_an_allocator)
{
    shell_ok("gcc -O2 -fno-builtin " FIXTURES "/jump_to_wait.c -o app");
    record("--source malloc,waits", "./app");
    assert_stack(stacks_of(4001), "1 *;main;choose;reserve");
    cr_assert_str_eq(
        shell_ok("yprof export folded t.yprof --table waits | grep -o ';main;.*usleep' | sort"),
        ";main;choose;choose [tail call];usleep\n;main;rest;pause_for;usleep\n");
}

Test(marks, a_tail_call_in_a_library)
{
    build_and_record("gcc -O2 -DLOWER -shared -fPIC " LAYERS " -o liblower.so && "
                     "gcc -O2 -DUPPER " LAYERS " -L. -llower -Wl,-rpath,\"$PWD\"");
    assert_stack(stacks_of(4001), WHOLE_LAYERS);
    assert_stack(stacks_of(4002), "1 *;main;library_maker");
}

#define FOLD "gcc -O2 -ffunction-sections -fuse-ld=gold -Wl,--icf=all " FIXTURES "/twins.c "
#define EITHER "1 *;main;reserve_columns \\[or reserve_rows]"

Test(marks, folded_functions)
{
    require_command("ld.gold");
    build_and_record(FOLD "-g");
    assert_stack(places_of(4001), "1 *;main@*;reserve_rows@twins.c:4");
    assert_stack(stacks_of(4002), "1 *;main;reserve_columns");
    assert_stack(stacks_of(4003), EITHER);
    assert_stack(stacks_of(4004), "1 *;main;grow");
    build_and_record(FOLD "-g0");
    assert_stack(stacks_of(4001), EITHER);
}

Test(marks, functions_that_gcc_folds_into_a_thunk)
{
    build_and_record("gcc -O2 -g " FIXTURES "/thunks.c");
    assert_stack(stacks_of(4001), EITHER);
    assert_stack(stacks_of(4002), EITHER);
    assert_stack(stacks_of(4003), "1 *;main;grow");
}

Test(marks, aliases_are_not_folded_code)
{
    build_and_record("gcc -O2 " FIXTURES "/twins.c");
    assert_stack(stacks_of(4003), "1 *;main;reserve_rows");
    assert_stack(stacks_of(4004), "1 *;main;grow");
}

Test(marks, callers_hidden_by_code_without_unwind_data)
{
    shell_ok("gcc -O0 -DUPPER -c " LAYERS " -o upper.o");
    build_and_record("gcc -O1 -fomit-frame-pointer" NO_TABLES "-DLOWER " LAYERS " upper.o");
    assert_stack(stacks_of(4001), "1 \\[truncated];lowest_layer");
    build_and_record("gcc -O0" NO_TABLES "-DLOWER " LAYERS " upper.o");
    assert_stack(stacks_of(4001), WHOLE_LAYERS);
}

Test(marks, unwind_data_outside_the_index)
{
    static const char *const builds[] = {
        "gcc -O2 -g" NO_TABLES LAYERS,
        "clang -O2 -gdwarf-5" NO_TABLES LAYERS,
        "gcc -O2 -Wl,--no-eh-frame-hdr " LAYERS,
    };
    for (size_t i = 0; i < sizeof builds / sizeof *builds; i++) {
        build_and_record(builds[i]);
        assert_stack(stacks_of(4001), WHOLE_LAYERS);
    }
}

Test(marks, the_check_accepts_llvms_unwinder)
{
    build_and_record("gcc -O2 " LAYERS " -Wl,--no-as-needed -l:libunwind.so.1");
    assert_stack(stacks_of(4001), WHOLE_LAYERS);
}

#endif
