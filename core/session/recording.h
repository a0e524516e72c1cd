/* Fills a session's store, from a program or from files. */
#ifndef CORE_SESSION_RECORDING_H
#define CORE_SESSION_RECORDING_H

#include "session/session.h"

typedef struct recording_outcome {
    bool began;  /* so the store holds something */
    bool failed; /* and the user has been told */
    int status;  /* the program's, or the failure's */
} recording_outcome;

/* The store has been created. */
recording_outcome recording_run(session *running);

/* The program to run, or the file to import. */
const char *recording_subject(const session *running);

#endif
