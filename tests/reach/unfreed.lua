-- A line for each block that was not freed: "ADDRESS REACH HOLDER".
return function(trace)
  for block in trace.allocs:where({ leaked = true }):each() do
    -- tcmalloc itself loses that block.
    if block.stack[1].name ~= "MallocExtension::Register" then
      print(("%d %s %s"):format(block.address, block.reach, block.holder))
    end
  end
  return "end"
end
