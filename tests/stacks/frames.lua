-- The distinct stacks of the blocks of one size, a line each: "COUNT outer;...;inner".
-- With `places`, a frame that has a file reads "name@file:line", and an inlined one ends in "*".
local function describe(frame, places)
  if not (places and frame.file and frame.file ~= "") then
    return frame.name
  end
  local file = frame.file:match("[^/]*$")
  return ("%s@%s:%d%s"):format(frame.name, file, frame.line or 0, frame.inlined and "*" or "")
end

return function(trace, bytes, places)
  local counts, lines = {}, {}
  for row in trace.allocs:where({ bytes = bytes }):group("stack"):each() do
    local names = {}
    for i = #row.stack, 1, -1 do
      names[#names + 1] = describe(row.stack[i], places)
    end
    local path = table.concat(names, ";")
    counts[path] = (counts[path] or 0) + row.count
  end
  for path, count in pairs(counts) do
    lines[#lines + 1] = count .. " " .. path
  end
  table.sort(lines)
  io.stdout:write(table.concat(lines, "\n"), "\n")
  return #lines
end
