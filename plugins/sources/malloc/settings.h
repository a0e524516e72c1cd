/* What the source tells its hooks. */
#ifndef MALLOC_SETTINGS_H
#define MALLOC_SETTINGS_H

#define SETTING_ON "malloc.on"         /* absent if only an earlier session had the source */
#define SETTING_SAMPLE "malloc.sample" /* mean bytes between samples; absent to record all */
#define SETTING_SEED "malloc.seed"     /* absent for a random one */
#define SETTING_MMAP "malloc.mmap"     /* present to record mappings */

#define HEAP_MALLOC "malloc"
#define HEAP_MMAP "mmap"
#define HEAP_SHARED "shared"

#endif
