/* What a module's file tells about code that its .eh_frame_hdr does not cover: .debug_frame, an
 * .eh_frame without an index, and where functions start. The file is read when such code is first
 * met, with no lock and no malloc, so this is safe in a signal handler. */
#ifndef CORE_RUNTIME_UNWIND_FILE_FRAMES_H
#define CORE_RUNTIME_UNWIND_FILE_FRAMES_H

#include "runtime/unwind/module_notes.h"

/* NULL if the file cannot be read. The module must stay loaded while the result is used. */
const struct file_frames *file_frames_of(const struct dl_find_object *module, note_buffer *buffer);
/* For the module that lay at this address, and is gone. */
void file_frames_drop(uintptr_t start);

/* As cfi_find. `self` may be NULL. */
const void *file_frames_description(const struct file_frames *self, uintptr_t address);
/* Where the symbol around the address starts; 0 if there is none. `self` may be NULL. */
uintptr_t file_frames_function(const struct file_frames *self, uintptr_t address);

#endif
