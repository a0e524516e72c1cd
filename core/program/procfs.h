/* What /proc tells of other processes. */
#ifndef CORE_PROGRAM_PROCFS_H
#define CORE_PROGRAM_PROCFS_H

#include <stdint.h>
#include <sys/types.h>
#include <yprof/support/array.h>

typedef YPROF_ARRAY(pid_t) pid_list;

typedef struct process_stat {
    char state;
    pid_t parent;
    bool has_called_exec;
    bool has_reaped;      /* it has waited for a child */
    uint64_t stack_start; /* exec moves it; 0 if it is hidden, or the process has ended */
    int processor;        /* that it last ran on */
    bool has_ended;       /* with all its threads, and it has not been waited for */
    int status;           /* then, as from wait */
    bool is_io_worker;    /* a thread of io_uring's, which never runs the program's code */
    char name[16];        /* as ps shows it; exec changes it */
} process_stat;

/* All zero if the process is gone. */
process_stat procfs_stat(pid_t pid);
/* The same for one thread. The kernel need not visit all the others for it. */
process_stat procfs_thread_stat(pid_t tid);

/* Its pid in each namespace, from that of /proc inward, to be released. */
pid_list procfs_namespace_pids(pid_t pid);
/* A number for its pid namespace, which a later namespace may get again; or 0. */
uint64_t procfs_namespace(pid_t pid);

/* 0 if the process is gone. */
pid_t procfs_parent(pid_t pid);

/* The letter that ps shows for a process or thread, or 0 if it is gone. */
char procfs_state(pid_t pid);
bool procfs_is_stopped(pid_t pid);
bool procfs_has_ended(pid_t tid);

/* A descriptor of /proc/PID/NAME, or -1 with errno. */
int procfs_open(pid_t pid, const char *name, int flags);

/* The number at this index, from 0, of a line of its `status`; or -1. */
int64_t procfs_status(pid_t pid, const char *key, int index);

/* Whether seccomp may forbid a thread more than it does the host, whose filters it has inherited.
 */
bool procfs_has_own_filters(pid_t tid);

/* The number of the call that a thread is blocked in, or -1. */
long procfs_system_call(pid_t tid);

typedef struct thread_schedule {
    int64_t last_ran; /* in nanoseconds of its processor's scheduler clock */
    int64_t sleeps;
} thread_schedule;

/* All zero if the kernel does not tell. */
thread_schedule procfs_schedule(pid_t tid);

/* A bit for each signal that it has a handler for, from bit 0 for signal 1. */
uint64_t procfs_caught_signals(pid_t pid);

bool procfs_has_shadow_stack(pid_t pid);

/* Whether it has mapped the file that is open here. */
bool procfs_maps_file(pid_t pid, int file);

/* To be released. */
pid_list procfs_threads(pid_t pid);
/* The first, unless that has ended before the others. */
pid_t procfs_living_thread(pid_t pid);

/* The file that it runs, to be freed; or NULL. */
char *procfs_program(pid_t pid);

/* The pid that was last given out, or 0. */
pid_t procfs_newest_pid(void);

/* Its short name, as ps shows it; to be freed. */
char *procfs_name(pid_t pid);

/* Its arguments with spaces between them, to be freed. */
char *procfs_command(pid_t pid);

/* The bytes that its arguments take up, as far as procfs_command shows them. */
size_t procfs_arguments_size(pid_t pid);

/* Whether it is a child of this process, or a child of such a one, and so on. */
bool procfs_is_descendant(pid_t pid);

/* The children of this process, to be released. It reads every process, so it is slow. */
pid_list procfs_children(void);

#endif
