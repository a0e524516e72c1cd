yprof_add_program(stalls stalls.c)
target_link_libraries(stalls PRIVATE yprof::sdk)
yprof_own_code(stalls)

yprof_add_test(frames scenes_test.c stalls_test.c stalls_named.c ../query/scripted_recorder.c)
add_dependencies(test_frames stalls slow_frame)
