std = "lua54"
max_line_length = 100
-- Definition files name parameters that nothing uses.
files["scripts/types"] = { unused = false, unused_args = false, max_comment_line_length = false }
