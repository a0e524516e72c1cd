yprof_add_program(known_blocks known_blocks.c)
yprof_add_test(host commands.c outputs.c running.c scripts.c sessions.c)
