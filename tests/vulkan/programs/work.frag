#version 450
layout(location = 0) out vec4 color;

void main() {
    uint state = uint(gl_FragCoord.x) * 64u + uint(gl_FragCoord.y);
    for (int i = 0; i < 120; i++)
        state = (state ^ state >> 13) * 1664525u + 1u;
    color = unpackUnorm4x8(state & 0x03030303u);
}
