function fill(count) {
  const blocks = [];
  for (let i = 0; i < count; i++)
    blocks.push(new ArrayBuffer(4001));
  return blocks;
}

function spin(count) {
  let sum = 0;
  for (let i = 0; i < count; i++)
    sum = (sum * 31 + i) | 0;
  return sum;
}

const kept = [];
for (let i = 0; i < 500; i++)
  kept.push(fill(10), spin(400000));
console.log(`/tmp/perf-${process.pid}.map`);
