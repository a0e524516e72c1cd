#ifndef TESTS_SUPPORT_DISPLAY_H
#define TESTS_SUPPORT_DISPLAY_H

/* Starts an X server that lasts as long as the test, and sets DISPLAY. */
void start_display(void);

#endif
