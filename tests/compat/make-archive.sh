#!/usr/bin/env bash
# make-archive.sh BUILD: writes 0.1.0.tar.zst, given a build of commit 7735faa with its tests.
# Run it after a change to questions.sh or user/. It needs git, go and lavapipe.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$(realpath "$1")

# Stores hold the paths of programs and libraries, so all of it runs in a folder with a plain name.
work=/tmp/yprof-0.1.0
mkdir $work
trap 'rm -rf $work' EXIT
cd $work
cp -r "$build"/{bin,lib,share} "$build/tests/programs/vulkan_cases" "$here"/{user,questions.sh} .
PATH=$work/bin:$PATH
sources=(sdk/include sdk/examples/metrics.c scripts/examples/threads.lua
  tests/sdk/plugins/{common.h,journal.c,outline.c,sizes.c,tally.c})
git -C "$here/../.." archive 7735faa "${sources[@]}" tests/heapprof/recordings | tar -x

for name in heaps client; do cc -O1 -g -D_GNU_SOURCE -Isdk/include -o $name user/$name.c; done
yprof record -q -o heaps.yprof -- ./heaps
yprof record -q -o child.yprof -- ./heaps child
VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.$(uname -m).json \
  yprof record -q -o frames.yprof --source vulkan -- \
  sh -c './client && ./vulkan_cases client_frames && ./vulkan_cases late_wait' >/dev/null
yprof import -q -o import.yprof tests/heapprof/recordings/small.heapprof
cc -shared -fPIC -Isdk/include -o journal.so tests/sdk/plugins/journal.c
for name in yields libyields; do cc -shared -fPIC -Isdk/include -o $name.so user/$name.c; done
yprof record -q -o journal.store --source malloc,./yields.so --sink ./journal.so -- ./heaps

for group in heaps frames import pprof lua plugins client; do
  bash questions.sh $group answers/$group sdk/include
done
tar -c --sort=name --owner=0 --group=0 --numeric-owner "${sources[@]}" \
  {heaps,child,frames,import}.yprof journal.store answers | zstd -19 -qf -o "$here/0.1.0.tar.zst"
