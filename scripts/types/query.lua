---@meta
-- Traces, queries and stacks, which the host implements in C. docs/lua-api.md describes them.

---@class yprof
---@field trace_methods table<string, function> a function added here is a method of every trace
---@field query_methods table<string, function> a function added here is a verb of every query
local yp = {}

---A query over rows made in Lua. Without columns, they are inferred from the rows.
---@param columns (string|yprof.ColumnSpec|yprof.Column)[]?
---@param rows table[] values by name, or in the order of the columns
---@return yprof.Query
---@overload fun(rows: table[]): yprof.Query
function yp.table(columns, rows) end

---Runs the `group` or `histogram` that each query starts from, with one scan of each heap.
---@param ... yprof.Query
---@return yprof.Query ... the same queries
function yp.compute(...) end

---@class yprof.ColumnSpec
---@field [1] string its name
---@field [2] yprof.Unit?
---@field type "float"? keeps the fractions of sizes, counts and times, which are otherwise rounded
---@field amount boolean? whether `group` sums it; by default, sizes, counts and durations

---@class yprof.Column
---@field name string
---@field type "integer"|"float"|"boolean"|"string"|"stack"
---@field unit yprof.Unit
---@field amount boolean whether `group` sums it
---@field weight boolean? true if it is what the stacks of a source's table weigh

---@class yprof.Frame
---@field name string the function
---@field file string?
---@field line integer?
---@field module string? the executable's or library's file name
---@field path string? the same, with its folders
---@field build_id string? the module's, in hexadecimal
---@field address integer? within the module
---@field inlined boolean into the next frame outward
---@field wrapper boolean an allocator or a wrapper of one; with `--sites own`, any code of others

---Frames, innermost first. It has `#`, `==` and `tostring`.
---@class yprof.Stack
---@field [integer] yprof.Frame
---@field site integer? the index of the site; nil in the empty stack
---@field id integer the same for equal stacks of one trace, so it can be a table's key

---A value that was not measured is nil.
---@alias yprof.Row table<string, any>

---A list that `for row in rows do` can also walk.
---@class yprof.Rows
---@field [integer] yprof.Row
---@field omitted yprof.Row? set it if you cut the list: `rows`, and sums by column
---@overload fun(): yprof.Row?

---@alias yprof.Value number|string|boolean|yprof.Stack

---Sizes and times may be text, such as "64KiB" and "16.6ms".
---@class yprof.Condition
---@field min number|string|nil inclusive
---@field max number|string|nil inclusive
---@field any yprof.Value[]?
---@field contains string?

---@class yprof.Aggregate
---@field [1] "count"|"sum"|"min"|"max"|"mean"|"percentile"|"peak_bytes"|"peak_blocks"
---@field [2] string? the column
---@field [3] number? for a percentile, from 0 to 100

---@class yprof.Stats
---@field count integer of measured values
---@field sum number?
---@field min number?
---@field max number?
---@field mean number?
---@field p50 number?
---@field p95 number?
---@field p99 number?

---All nil where sizes were not measured.
---@class yprof.Peak
---@field bytes integer?
---@field time integer?
---@field blocks integer?

---Rows that are read only when a result is asked for. Verbs leave their query as it is.
---@class yprof.Query
local Query = {}

---The rows that meet every condition. Nil meets none.
---@param conditions table<string, yprof.Value|yprof.Condition|nil>
---@return yprof.Query
function Query:where(conditions) end

---The rows that `where` would drop.
---@param conditions table<string, yprof.Value|yprof.Condition>
---@return yprof.Query
function Query:except(conditions) end

---The rows whose stack holds a function, file or module whose name contains the text.
---@param text string|{glob: string} or a shell's pattern for a whole name
---@return yprof.Query
function Query:through(text) end

---The blocks live after all events up to a time, at the whole heap's peak, or at a query's peak.
---@param moment integer|string|"peak"|yprof.Peak
---@return yprof.Query
function Query:live_at(moment) end

---The blocks that are live at any moment from one time to another.
---@param from integer|string
---@param to integer|string
---@return yprof.Query
function Query:live_between(from, to) end

---The rows whose `time` lies in one of the periods, in the same process; for spans, on the same thread.
---@param periods yprof.Query with `time` and `duration`
---@param options {scope: "thread"|"process"|"any"|nil}?
---@return yprof.Query
function Query:during(periods, options) end

---A row for each key, with `count` and the sum of each amount. A last table names more aggregates.
---@param ... string|table<string, yprof.Aggregate>
---@return yprof.Query
function Query:group(...) end

---The largest rows, largest first.
---@param count integer
---@param column string? by default `bytes`, another amount or `count`
---@return yprof.Query
function Query:top(count, column) end

---Smallest first.
---@param column string
---@return yprof.Query
function Query:sort(column) end

---@param count integer
---@return yprof.Query
function Query:limit(count) end

---Shows only these columns, in this order.
---@param ... string
---@return yprof.Query
function Query:select(...) end

---Groups matched by name with those of `old`: `old`, `new` and `delta`, largest change first.
---@param old yprof.Query
---@param column string? by default `bytes`, another amount or `count`
---@return yprof.Query
function Query:diff(old, column) end

---A row for each power of two that has values: `low`, `high`, `count` and the amounts.
---@param column string
---@return yprof.Query
function Query:histogram(column) end

---`time` and the highest live `bytes` of each step; with a key, split by `name`.
---@param steps integer
---@param key string?
---@param max_series integer? names beside "other"; by default 8
---@return yprof.Query
function Query:timeline(steps, key, max_series) end

---The call tree: `parent`, `function`, `file`, `line`, `module`, `value` and `self`.
---@param column string? what to weigh by, or "count"
---@param options {inverted: boolean?, most: integer?}?
---@return yprof.Query
function Query:tree(column, options) end

---`function`, `file`, `module` and `value`: the weight of the stacks that hold each name.
---@param column string? what to weigh by, or "count"
---@return yprof.Query
function Query:name_totals(column) end

---For each value of `key`, the heaviest values of `item`, with the key's `total` and its `items`.
---@param key string
---@param item string
---@param column string? what to weigh by, or "count"
---@param most integer? of each key; by default 5
---@return yprof.Query
function Query:breakdown(key, item, column, most) end

---@class yprof.Moment
---@field time integer
---@field height integer? such as the live bytes; of two moments, the higher is kept longer

---Call trees, and their weights by when each row began and ended.
---@param moments yprof.Moment[] in rising order
---@param column string? what to weigh by, or "count"
---@param options {running: boolean?}?
---@return {tree: yprof.Query, inverted: yprof.Query, moments: yprof.Query, cells: yprof.Query}
function Query:history(moments, column, options) end

---The rows, or with a column those where it was measured. A sampled block counts as its weight.
---@param column string?
---@return integer
function Query:count(column) end

---0 without rows; nil if no value was measured.
---@param column string
---@return any
function Query:sum(column) end

---@param column string
---@return any # nil if no value was measured
function Query:min(column) end

---@param column string
---@return any # nil if no value was measured
function Query:max(column) end

---@param column string
---@return number?
function Query:mean(column) end

---Exact, by nearest rank.
---@param column string
---@param percent number from 0 to 100
---@return any # nil if no value was measured
function Query:percentile(column, percent) end

---@param column string
---@return yprof.Stats
function Query:stats(column) end

---The first moment at which these blocks held the most bytes.
---@return yprof.Peak
function Query:peak() end

---@return yprof.Rows
function Query:rows() end

---Streams the rows: `for row in query:each() do`.
---@return fun(): yprof.Row?
function Query:each() end

---@param position integer from 1
---@return yprof.Row?
function Query:at(position) end

---@return yprof.Row?
function Query:latest() end

---@return yprof.Column[]
function Query:columns() end

---One row about those that `top` or `limit` cut: their number as `rows`, and their main amounts.
---@return yprof.Query? # nil if nothing was cut
function Query:omitted() end

---@class yprof.TraceInfo
---@field command string
---@field started integer nanoseconds since 1970
---@field first_time integer 0, or where the window of an import begins
---@field duration integer
---@field complete boolean
---@field reasons string[] why it is not complete
---@field lost_events integer
---@field finished boolean false while it is being written, or if its host died
---@field path string? of the store
---@field format integer the version of the store's format
---@field has_build_ids boolean whether `yprof symbolize` can work on it

---@class yprof.HeapInfo
---@field name string
---@field collected boolean
---@field scanned boolean whether a snapshot measured the `reach` of its blocks
---@field sample integer the mean bytes between samples; 0 if every block is recorded
---@field addresses boolean
---@field sizes boolean

---What a source's table is. `stack`, `value` and `label` name its columns.
---@class yprof.TableInfo
---@field name string
---@field role "list"|"instants"|"intervals"|"counter"|"frames"|"passes"|"spans"
---@field scope "process"|"thread"
---@field stack string?
---@field value string? the weight of its stacks, or a counter's level
---@field unit yprof.Unit? of that value
---@field label string?
---@field preferred_origin string? that of the frames which take precedence

---Each table is a field. Using one that no source recorded is an error.
---@class yprof.Trace: { [string]: yprof.Query }
---@field allocs yprof.Query the default heap
---@field frames yprof.Query
---@field passes yprof.Query
---@field batches yprof.Query
---@field timelines yprof.Query
---@field samples yprof.Query
---@field spans yprof.Query
---@field marks yprof.Query
---@field counters yprof.Query
---@field processes yprof.Query
---@field threads yprof.Query
---@field gcs yprof.Query
local Trace = {}

---@return string[]
function Trace:tables() end

---@param name string
---@return boolean
function Trace:has(name) end

---The same as `trace[name]`, also for a table that has a method's name.
---@param name string
---@param choice {process: string|integer|nil}? only the processes with this pid, or text in their command
---@return yprof.Query
function Trace:table(name, choice) end

---@param name string
---@return yprof.TableInfo? # nil unless a source recorded it
function Trace:describe(name) end

---@param name string? nil for the default heap
---@return yprof.Query
function Trace:heap(name) end

---The default heap first.
---@return yprof.HeapInfo[]
function Trace:heaps() end

---A heap's blocks, in the processes that have a pid or whose command contains a text.
---@param choice {heap: string?, process: string|integer|nil}?
---@return yprof.Query
function Trace:blocks(choice) end

---@return yprof.TraceInfo
function Trace:info() end

---Names more functions that are never a site; `*` is any text. Call it before querying sites.
---@param patterns string[]
---@return yprof.Trace
function Trace:wrappers(patterns) end

---Chooses kinds of site, as --sites does, and returns those in force.
---@param ... string "own", "own=PATTERN", "lines" or "default"
---@return string[]
function Trace:site_mode(...) end

---Takes the rules, wrappers and names of sites from a trace that this one will be compared with.
---@param other yprof.Trace
---@return yprof.Trace
function Trace:match_sites(other) end

---The recognised wrappers that these sites allocate through, the most used first.
---@param sites string[]
---@return string[]
function Trace:skipped_wrappers(sites) end

---@class yprof.TimelineChoice
---@field steps integer?
---@field heap string?
---@field process string|integer|nil
---@field from integer?
---@field to integer?

---The program's timeline with this label, or else one derived from the heap with this name.
---@param name string? nil for a heap: the one that `how` names, or the default
---@param how yprof.TimelineChoice?
---@return yprof.Timeline
function Trace:memory_timeline(name, how) end
