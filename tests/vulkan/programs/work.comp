#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { uint results[]; };

void main() {
    uint state = gl_GlobalInvocationID.x;
    for (int i = 0; i < 120; i++)
        state = (state ^ state >> 13) * 1664525u + 1u;
    atomicAdd(results[gl_LocalInvocationID.x], state);
}
