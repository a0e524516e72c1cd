#ifndef MALLOC_OPERATORS_H
#define MALLOC_OPERATORS_H

/* Finds out whose operator new and delete the program has. */
void operators_start(void);

#endif
