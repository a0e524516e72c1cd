yprof_add_program(known_blocks known_blocks.c)
yprof_add_program(idle_workers idle_workers.c)
yprof_add_test(host commands.c outputs.c resident.c running.c scripts.c sessions.c)
