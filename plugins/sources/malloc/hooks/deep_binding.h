#ifndef MALLOC_DEEP_BINDING_H
#define MALLOC_DEEP_BINDING_H

/* The C library's own function of this name, if look-ups now lead to the hook instead; or NULL. */
void *redirected_original(const char *name);

#endif
