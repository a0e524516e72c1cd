/* Makes a stopped thread of another process call functions, and then go on where it was. The thread
 * restores itself, so it does not matter when the tracer ends. */
#ifndef CORE_PROGRAM_ATTACH_BORROW_H
#define CORE_PROGRAM_ATTACH_BORROW_H

#include "program/attach/target.h"
#include "program/stopped_threads.h"

/* A word in the memory that the thread maps for the calls. */
typedef struct slot {
    size_t offset;
} slot;

/* Zeroed, it is empty. */
typedef struct call_list {
    YPROF_ARRAY(char) bytes;
    YPROF_ARRAY(size_t) pointers; /* the offsets of the words that hold an offset */
    size_t last_call;
} call_list;

/* These return a slot that holds the number, or the address of a copy of the bytes. */
slot calls_number(call_list *self, uint64_t number);
slot calls_bytes(call_list *self, const void *bytes, size_t size);
slot calls_text(call_list *self, const char *text);
/* The address of `offset` bytes into the attach_result, which is all that outlasts the calls. */
slot calls_result(call_list *self, size_t offset);
/* The address of a slot. */
slot calls_address(call_list *self, slot of);

enum { MAX_ARGUMENTS = 6 };

/* Returns the slot of its result. The call is left out if the function is NULL by then. */
slot calls_add(call_list *self, slot function, const slot arguments[MAX_ARGUMENTS]);
#define CALL(list, function, ...) calls_add(list, function, (slot[MAX_ARGUMENTS]){__VA_ARGS__})

void calls_release(call_list *self);

/* The bytes of code that borrow_thread puts at the target's `spare_code`. */
size_t borrow_code_size(void);

/* The thread makes the calls once it is resumed, on a stack of its own, with signals blocked and
 * errno kept. Returns the address of the attach_result; or 0, and then it makes none. */
uint64_t borrow_thread(const target *process, stopped_thread *thread, const call_list *calls);

#endif
