/* What a snapshot needs of each thread: its registers, and where its stack and TLS lie. */
#ifndef CORE_PROGRAM_SNAPSHOTS_REGISTERS_H
#define CORE_PROGRAM_SNAPSHOTS_REGISTERS_H

#include "program/stopped_threads.h"
#include "protocol/snapshot.h"
#include "snapshot/stopped_process.h"

#ifdef __x86_64__
enum { CAN_DESCRIBE_THREADS = true };
#else
enum { CAN_DESCRIBE_THREADS = false };
#endif

/* These three are for its tracer. */
process_thread describe_thread(const stopped_thread *stopped);
uint64_t thread_pointer_of(const stopped_thread *stopped);
/* False once it has been killed. */
bool thread_is_held(const stopped_thread *stopped);

process_thread describe_exiting_thread(pid_t tid, const exit_request *request);

#endif
