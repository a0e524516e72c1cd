/* Cases for the GPU model, where each cost is that many milliseconds. */
#include "cases.h"
#include "future.h"

#define COMMAND(type, name) ((type *)vkGetDeviceProcAddr(rig.device, "vkCmd" name))

static void heavy_then_light(void)
{
    VkCommandBuffer buffer = begin_primary(0);
    for (int i = 0; i < 4; i++)
        dispatch(buffer, i ? 1 : 20);
    run(end(buffer));
}

static void newer_commands(void)
{
    const VkShaderStageFlagBits stage = VK_SHADER_STAGE_COMPUTE_BIT;
    const uint64_t shader = 0x5ade;
    NAME(PIPELINE, rig.compute, "cheap");
    set_name((VkObjectType)SHADER_OBJECT, shader, "shader");
    VkCommandBuffer buffer = begin_primary(0);
    dispatch(buffer, 1);
    COMMAND(bind_shaders, "BindShadersEXT")(buffer, 1, &stage, &shader);
    vkCmdDispatch(buffer, 9 * SIDE, 1, 1);
    execute_generated *execute = COMMAND(execute_generated, "ExecuteGeneratedCommandsEXT");
    execute(buffer, false, &(generated_commands){.stages = stage, .milliseconds = 8});
    execute(buffer, false, &(generated_commands){.stages = stage, 1, 7});
    COMMAND(plain_command, "TraceRaysIndirect2KHR")(buffer, 6);
    COMMAND(plain_command, "CopyMemoryIndirectKHR")(buffer, 5);
    COMMAND(plain_command, "BuildMicromapsEXT")(buffer, 4);
    run(end(buffer));
}

static void future_commands(void)
{
    VkCommandBuffer buffer = begin_primary(0);
    COMMAND(plain_command, "SetWeatherXYZ")(buffer, 0);
    wide_command *simulate = COMMAND(wide_command, "SimulateWeather2XYZ");
    simulate(buffer, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17);
    COMMAND(plain_command, "BeginPaintingXYZ")(buffer, 0);
    COMMAND(plain_command, "PaintXYZ")(buffer, 10);
    dispatch(buffer, 20);
    COMMAND(plain_command, "EndPaintingXYZ")(buffer, 0);
    dispatch(buffer, 1);
    run(end(buffer));
}

static void convert(VkCommandBuffer buffer)
{
    change_layout(buffer, rig.image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
}

static void layout_changes(void)
{
    VkCommandBuffer buffer = begin_primary(0);
    convert(buffer);
    convert(buffer);
    dispatch(buffer, 1);
    barrier(buffer);
    dispatch(buffer, 1);
    label(buffer, "present");
    convert(buffer);
    run(end(buffer));
    buffer = begin_primary(0);
    end_label(buffer);
    convert(buffer);
    run(end(buffer));
}

/* A secondary's queries are its own, so none of them can end the primary's layout change. */
static void layout_change_before_secondary(void)
{
    VkCommandBuffer secondary = begin_secondary(0);
    dispatch(secondary, 1);
    convert(secondary);
    end(secondary);
    VkCommandBuffer buffer = begin_primary(0);
    convert(buffer);
    vkCmdExecuteCommands(buffer, 1, &secondary);
    dispatch(buffer, 1);
    run(end(buffer));
}

const test_case model_cases[] = {
    {"heavy_then_light", heavy_then_light},
    {"newer_commands", newer_commands},
    {"future_commands", future_commands},
    {"layout_changes", layout_changes},
    {"layout_change_before_secondary", layout_change_before_secondary},
    {0},
};
