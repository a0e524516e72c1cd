/* Under the runtime's name, it stands for that of another version. */
__attribute__((visibility("default"))) const int yprof_runtime_1 = 0;
