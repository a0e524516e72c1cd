// Blocks through the C++ library, whose own functions are not the site.
#include <chrono>
#include <future>
#include <mutex>
#include <thread>

#include "stage.h"

static std::mutex mutex;
static std::promise<int> promise;

OPAQUE static void on_guard()
{
    const std::lock_guard<std::mutex> held(mutex);
}

OPAQUE static void on_future()
{
    promise.get_future().get();
}

OPAQUE static void on_sleep()
{
    std::this_thread::sleep_for(std::chrono::microseconds(PLANTED_MICROSECONDS));
}

int main()
{
    plant([] { mutex.lock(); }, on_guard, [] { mutex.unlock(); });
    plant(nullptr, on_future, [] { promise.set_value(1); });
    on_sleep();
}
