/* The two commands. Each turns its arguments into a session, runs it, and returns the exit status.
 */
#ifndef CORE_CLI_CLI_H
#define CORE_CLI_CLI_H

int yprof_main(int argc, char **argv);
int yprof_host_main(int argc, char **argv);

#endif
