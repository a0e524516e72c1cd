# The plugins that a session gets unless it names others. The core has no other knowledge of any.
set(YPROF_DEFAULT_PLUGINS
  DEFAULT_SOURCE="malloc"
  DEFAULT_READER="heapprof"
  DEFAULT_STORE="lmdb"
  DEFAULT_FORMAT="text"
  # What --frames adds. Those that are not installed are left out.
  FRAME_SOURCES="malloc,vulkan,opengl,cpu,waits"
  # Sources that cost next to nothing, and join every session that runs a program.
  BACKGROUND_SOURCES="client,proc")
