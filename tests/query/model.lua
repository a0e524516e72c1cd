-- Writes seeded random traces, and keeps the rows that queries over them must find.
local record = require "scripted_recorder"

local model = {}

model.CHUNK_ROWS = 32768
model.ALLOCATED, model.FREED, model.ALREADY_LIVE = 0, 1, 4
model.NO_ADDRESSES, model.NO_SIZES = 1, 2

local TYPES = { int = 0, float = 1, bool = 2, string = 3, stack = 4, thread = 5 }
local UNITS = { [""] = 0, count = 1, bytes = 2, time = 3, duration = 4 }
local random = math.random

function model.pick(list)
  return list[random(#list)]
end

-- Columns are "NAME:TYPE:UNIT", with "+" after an amount. Returns a function that appends a row.
function model.table(name, columns)
  local arguments, readers = {}, {}
  for column, kind, unit, amount in columns:gmatch "([%w_]+):(%a+):?(%a*)(%+?)" do
    table.move({ column, TYPES[kind], UNITS[unit], #amount }, 1, 4, #arguments + 1, arguments)
    readers[#readers + 1] = kind == "thread" and "thread_id" or column
  end
  local handle, cells = record.table(name, table.unpack(arguments)), {}
  return function(row)
    for index, column in ipairs(readers) do
      cells[index] = row[column]
    end
    record.append(handle, table.unpack(cells, 1, #readers))
    return row
  end
end

-- Gives a row the columns that follow from a thread or a stack.
function model.with(row, source)
  for name, value in pairs(source and source.columns or {}) do
    row[name] = value
  end
  return row
end

function model.process(pid, command, time, thread_count)
  local process = { id = record.image(pid, command, time), threads = {} }
  for index = 1, thread_count do
    local name, tid = index == 1 and "main" or "worker " .. index % 2, pid + index - 1
    local id = record.thread(process.id, tid, name)
    local columns = {
      thread_id = id,
      thread = name,
      tid = tid,
      pid = pid,
      process = command,
      image = process.id + 1,
    }
    process.threads[index] = { id = id, columns = columns }
  end
  return process
end

local MODULES = { "/usr/lib/libz.so", "/opt/game/game", "/usr/lib/libm.so" }

-- Each function has one module and one file, so that its name is its site's.
local function random_place(index)
  local module_index = random(#MODULES)
  local module = MODULES[module_index]
  local frames, arguments = {}, {}
  for depth = 1, random(4) == 1 and random(3) or 1 do
    local wrapper, known = random(5) == 1, random(4) > 1
    local number = (random(9) - 1) * #MODULES + module_index
    frames[depth] = {
      name = wrapper and model.pick { "xmalloc", "strdup" } or "function_" .. number,
      file = known and "src/file_" .. number % 7 .. ".c" or nil,
      line = known and index or nil,
      module = module:match "[^/]*$",
      path = module,
      wrapper = wrapper,
    }
    table.move(
      { frames[depth].name, frames[depth].file or "", known and index or 0 },
      1,
      3,
      #arguments + 1,
      arguments
    )
  end
  return { id = record.place(module, table.unpack(arguments)), frames = frames }
end

-- A list, and the same by id in `by_id`. The first is the empty stack.
function model.stacks(count)
  local empty = { id = 0, frames = {}, columns = { stack = 0, site = "(no stack)" } }
  local places, stacks = {}, { empty, by_id = { [0] = empty } }
  for index = 1, 60 do
    places[index] = random_place(index)
  end
  while #stacks < count do
    local caller, place = model.pick(stacks), model.pick(places)
    local frames = table.move(place.frames, 1, #place.frames, 1, {})
    table.move(caller.frames, 1, #caller.frames, #frames + 1, frames)
    local site = 1
    while site < #frames and frames[site].wrapper do
      site = site + 1
    end
    local id, at = record.stack(caller.id, place.id), frames[site]
    local columns =
      { stack = id, site = at.name, file = at.file, line = at.line, module = at.module }
    stacks.by_id[id] = { id = id, frames = frames, site = site, columns = columns }
    stacks[#stacks + 1] = stacks.by_id[id]
  end
  return stacks
end

-- Addresses and sizes are in eighths, so that a table of them can say what is reused.
local function occupy(process, row)
  local reused = 0
  for slot = row.address // 8, (row.address + row.bytes) // 8 - 1 do
    reused, process.occupied[slot] = reused + (process.occupied[slot] and 8 or 0), true
  end
  return row.carried and 0 or reused
end

local Heap = {}
Heap.__index = Heap

function Heap:allocate(process)
  local address = (1 << 40) + random(400000) * 8
  if process.live[address] then
    return
  end
  local thread = model.pick(process.threads)
  self.events = self.events + 1
  local row = {
    born = self.events,
    time = self.time,
    bytes = random(0, random(200) == 1 and 2000 or 9) * 8,
    address = address,
    type = random(3) == 1 and "Type" .. random(5) or nil,
    weight = self.sample and random(3) == 1 and random(50) or 1,
    carried = #self.rows < 50,
    leaked = false,
  }
  model.with(model.with(row, thread), model.pick(self.stacks))
  row.reused = not self.sample and occupy(process, row) or nil
  local verb = row.carried and model.ALREADY_LIVE or model.ALLOCATED
  record.event(
    self.handle,
    verb,
    self.time,
    thread.id,
    address,
    row.bytes,
    row.stack,
    row.type,
    row.weight
  )
  self.rows[#self.rows + 1], process.live[address], process.order[#process.order + 1] =
    row, row, row
end

-- Mostly a young block, now and then any.
function Heap:free(process)
  local order = process.order
  local index = random(random(10) == 1 and 1 or math.max(#order - 5, 1), #order)
  local row = order[index]
  order[index] = order[#order]
  order[#order], process.live[row.address] = nil, nil
  self.events = self.events + 1
  row.died, row.ended, row.freed, row.lifetime =
    self.events, self.time, self.time, self.time - row.time
  record.event(self.handle, model.FREED, self.time, model.pick(process.threads).id, row.address)
end

function Heap:start(index)
  local process =
    model.process(100 * index, index % 2 == 1 and "./game --level" or "cc1", self.time, index)
  process.live, process.order, process.occupied = {}, {}, {}
  return process
end

function Heap:exit(process)
  self.events = self.events + 1
  for _, row in ipairs(process.order) do
    row.died, row.ended, row.leaked = self.events, self.time, true
  end
  record.exit(process.id, self.time)
end

-- Processes come and go, the last runs on, the live set swells and shrinks, and many times tie.
function model.heap(seed, blocks, options)
  math.randomseed(seed)
  record.begin()
  local self = setmetatable({ rows = {}, events = 0, time = 1000, sample = options.sample }, Heap)
  self.handle, self.stacks =
    record.heap("malloc", 0, options.sample), model.stacks(options.stacks or 400)
  local running, started = { self:start(1), self:start(2) }, 2
  while #self.rows < blocks do
    local process, progress = model.pick(running), #self.rows / blocks
    self.time = self.time + (random(3) == 1 and random(random(500) == 1 and 5000 or 5) * 1000 or 0)
    if progress * 4 > started - 1 then
      self:exit(table.remove(running, 1))
      started = started + 1
      running[2] = self:start(started)
    elseif #process.order > 0 and random() < 0.45 + 0.12 * math.sin(progress * 20) then
      self:free(process)
    else
      self:allocate(process)
    end
  end
  self:exit(running[1])
  self.duration = self.time + 7000000
  self.trace = record.open(self.duration, not options.unfinished)
  return self
end

return model
