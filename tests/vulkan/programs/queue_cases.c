#include <signal.h>
#include <unistd.h>
#include <yprof/client.h>

#include "cases.h"

static void resubmitted(void)
{
    VkCommandBuffer a = labelled_dispatch("a", SIMULTANEOUS);
    VkCommandBuffer b = labelled_dispatch("b", SIMULTANEOUS);
    const VkSubmitInfo once = batch_of(&a, 1);
    MUST(vkQueueSubmit(rig.queue, 1, &once, VK_NULL_HANDLE));
    MUST(vkQueueSubmit(rig.queue, 1, &once, VK_NULL_HANDLE));
    run_all((VkCommandBuffer[]){a, b, a, a}, 4);
    MUST(try_batches((VkSubmitInfo[]){once, batch_of(&b, 1), once}, 3));

    const VkCommandBufferBeginInfo again = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    MUST(vkBeginCommandBuffer(a, &again));
    render_pass(a, 1);
    run(end(a));
    MUST(vkResetCommandBuffer(a, 0));
    MUST(vkBeginCommandBuffer(a, &again));
    run(end(a));
}

static void device_group(void)
{
    VkCommandBuffer a = labelled_dispatch("a", SIMULTANEOUS);
    const VkCommandBuffer buffers[] = {a, labelled_dispatch("b", 0), a};
    const VkDeviceGroupSubmitInfo group = {VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO,
                                           .commandBufferCount = COUNT(buffers),
                                           .pCommandBufferDeviceMasks = (uint32_t[]){1, 1, 1}};
    VkSubmitInfo batch = batch_of(buffers, COUNT(buffers));
    batch.pNext = &group;
    MUST(try_batches(&batch, 1));
}

static void submit2(void)
{
    const VkCommandBufferSubmitInfo a = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL,
                                         labelled_dispatch("a", SIMULTANEOUS)};
    VkSubmitInfo2 batch = {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, .commandBufferInfoCount = 1,
                           .pCommandBufferInfos = (VkCommandBufferSubmitInfo[]){a, a}};
    MUST(vkQueueSubmit2(rig.queue, 1, &batch, VK_NULL_HANDLE));
    batch.commandBufferInfoCount = 2;
    MUST(EXTENSION(vkQueueSubmit2KHR)(rig.queue, 1, &batch, rig.fence));
    MUST(await_fence());
}

/* Holds the queue back until the gate is opened. */
static VkSemaphore close_gate(void)
{
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                            VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    VkSemaphore gate;
    MUST(vkCreateSemaphore(rig.device, &info, NULL, &gate));
    const VkTimelineSemaphoreSubmitInfo value = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                 NULL, 1, &(uint64_t){1}};
    const VkSubmitInfo wait = {VK_STRUCTURE_TYPE_SUBMIT_INFO, &value, 1, &gate,
                               &(VkFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}};
    MUST(vkQueueSubmit(rig.queue, 1, &wait, VK_NULL_HANDLE));
    return gate;
}

static void open_gate(VkSemaphore gate)
{
    const VkSemaphoreSignalInfo signal = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, gate, 1};
    MUST(vkSignalSemaphore(rig.device, &signal));
    MUST(vkDeviceWaitIdle(rig.device));
    vkDestroySemaphore(rig.device, gate, NULL);
}

static void submit_to(VkQueue queue, VkCommandBuffer buffer, const void *chain)
{
    VkSubmitInfo batch = batch_of(&buffer, 1);
    batch.pNext = chain;
    MUST(vkQueueSubmit(queue, 1, &batch, VK_NULL_HANDLE));
}

static VkSemaphore submit_behind_gate(void)
{
    VkCommandBuffer a = labelled_dispatch("a", SIMULTANEOUS);
    run(a);
    MUST(vkQueueWaitIdle(rig.queue));
    VkSemaphore gate = close_gate();
    for (int i = 0; i < 3; i++)
        submit_to(rig.queue, a, NULL);
    return gate;
}

static void wait_before_signal(void)
{
    open_gate(submit_behind_gate());
}

static void killed(void)
{
    submit_behind_gate();
    raise(SIGKILL);
}

static void never_destroyed(void)
{
    run(labelled_dispatch("a", 0));
    exit(0);
}

/* Long enough for submissions to become frames while it runs. */
static void service(void)
{
    VkCommandBuffer a = labelled_dispatch("a", 0);
    for (int i = 0; i < 3000 && access("stop", F_OK) != 0; i++) {
        run(a);
        usleep(10000);
    }
}

static VkQueue second_queue(void)
{
    VkQueue queue;
    vkGetDeviceQueue(rig.device, 0, 1, &queue);
    return queue;
}

static void two_queues(void)
{
    VkCommandBuffer shared = labelled_dispatch("shared", SIMULTANEOUS);
    VkSemaphore gate = close_gate();
    submit_to(rig.queue, shared, NULL);
    submit_to(second_queue(), shared, NULL);
    submit_to(second_queue(), labelled_dispatch("own", 0), NULL);
    open_gate(gate);
    submit_to(second_queue(), shared, NULL);
    MUST(vkDeviceWaitIdle(rig.device));
}

static void submit_for_frame(VkQueue queue, const char *text, uint64_t id, bool ends)
{
    const struct {
        VkStructureType type;
        const void *next;
        VkFlags flags;
        uint64_t id;
        uint64_t images_buffers_and_tag[7];
    } boundary = {(VkStructureType)1000375001, NULL, ends, id};
    submit_to(queue, labelled_dispatch(text, 0), &boundary);
}

static void boundaries(void)
{
    VkSemaphore gate = close_gate();
    submit_for_frame(rig.queue, "first", 7, false);
    submit_for_frame(rig.queue, "early", 8, false);
    submit_for_frame(rig.queue, "end", 7, true);
    submit_for_frame(second_queue(), "late", 7, false);
    submit_for_frame(rig.queue, "end", 8, true);
    open_gate(gate);
    submit_for_frame(second_queue(), "reused", 7, false);
    submit_for_frame(rig.queue, "end", 7, true);
}

/* Prints what each submission returns. */
static void failures(void)
{
    VkCommandBuffer opener = begin_primary(0);
    label(opener, "open");
    dispatch(opener, 1);
    const VkCommandBuffer buffers[] = {labelled_dispatch("a", 0), end(opener),
                                       labelled_dispatch("c", 0)};
    for (uint32_t i = 0; i < COUNT(buffers); i++) {
        const VkSubmitInfo batch = batch_of(&buffers[i], 1);
        const VkResult result = try_batches(&batch, 1);
        printf("%d ", result);
        if (result == VK_SUCCESS)
            MUST(vkQueueWaitIdle(rig.queue));
    }
    rig_close();
    exit(0);
}

/* The program gives times of its own, which are not true, and does other work between its frames.
 */
static void client_frames(void)
{
    yprof_frame_profiler *frames = yprof_frames_create(4);
    VkCommandBuffer a = labelled_dispatch("a", 0);
    for (int frame = 1; frame <= 3; frame++) {
        yprof_frames_begin(frames, SIDE, SIDE, 0, 0);
        for (int i = 0; i < frame; i++)
            run(a);
        yprof_frames_custom_pass(frames, YPROF_VIEW_GAME, "own", NULL, NULL, 0, 1e9, 0);
        yprof_frames_end(frames, 1);
        run(a);
    }
    yprof_frames_destroy(frames);
}

/* Each submission ends a frame, so the wait for frame 12's heavy pass falls in frame 13. */
static void late_wait(void)
{
    for (int frame = 2; frame <= 30; frame++) {
        VkCommandBuffer buffer = begin_primary(0);
        label(buffer, "simulate");
        dispatch(buffer, frame == 12 ? 1000 : 1);
        end_label(buffer);
        VkSemaphore gate = close_gate();
        submit_to(rig.queue, end(buffer), NULL);
        open_gate(gate);
    }
}

/* Nothing signals either, so each call lasts until its timeout. */
__attribute__((noinline)) static void wait_in_vain(void)
{
    enum { TIMEOUT = 40000000 };
    VkSemaphore gate = close_gate();
    const VkSemaphoreWaitInfo info = {
        VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &gate, &(uint64_t){1}};
    MUST(vkWaitSemaphores(rig.device, &info, TIMEOUT));
    MUST(vkWaitForFences(rig.device, 1, &rig.fence, true, TIMEOUT));
    open_gate(gate);
}

const test_case queue_cases[] = {
    {"wait_in_vain", wait_in_vain},
    {"client_frames", client_frames},
    {"late_wait", late_wait},
    {"resubmitted", resubmitted},
    {"device_group", device_group},
    {"submit2", submit2},
    {"wait_before_signal", wait_before_signal},
    {"killed", killed},
    {"never_destroyed", never_destroyed},
    {"service", service},
    {"two_queues", two_queues, {.two_queues = true}},
    {"boundaries", boundaries, {.two_queues = true, .boundaries = true}},
    {"failures", failures},
    {0},
};
