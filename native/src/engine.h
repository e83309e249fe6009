// The scheduler: lasting workers that each keep a batch full from one queue.
//
// With plenty to do, every worker has its own batch and none waits for another. With little, one
// worker takes it all and the rest share its loops, so that the weights are read only once.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <unordered_map>

#include "batch.h"
#include "permits.h"

namespace seqglass {

// Every method may be called from any thread.
class Engine {
 public:
  // An empty shortlist means the whole vocabulary. A worker computes only while it holds one of
  // the `permits`; without them, the engine has its own, one for each thread.
  Engine(Model model, const Kernels& kernels, int threads, std::vector<int> shortlist = {},
         std::shared_ptr<Permits> permits = nullptr);
  ~Engine() { close(); }

  // Queues all of them, or throws std::invalid_argument and queues none. Ids must be unique.
  void submit(std::vector<Request> requests);

  // The request stops at its next step and gives no result, unless it has one already.
  void cancel(int64_t id);

  // Blocks until there are results. Returns none once the engine is closed.
  // Throws std::bad_alloc if a worker ran out of memory: any request without a result may then
  // have been dropped, and the engine goes on with those that come afterwards.
  std::vector<Result> wait();

  void close();

  // Seconds by operation, summed over the batches' owners, and "multiply_adds".
  std::map<std::string, double> profile() const;

 private:
  struct Worker {
    std::unique_ptr<Batch> batch;
    int rows = 0;                    // of the batch, as others may read it under the lock
    std::vector<int64_t> cancelled;  // to drop from the batch
    std::thread thread;
  };
  // Urgency, then the head start minus the arrival, then minus the arrival.
  using Place = std::tuple<std::pair<int, bool>, int64_t, int64_t>;

  void work(int index);
  void step(int index, std::unique_lock<std::mutex>& lock);
  void refill(Worker& worker);
  bool should_start_batch() const;
  void idle(int index, std::unique_lock<std::mutex>& lock);
  void announce();

  const Model model_;
  const Vocabulary vocabulary_;
  const std::shared_ptr<Permits> permits_;
  Context context_;

  std::mutex mutex_;  // guards all below
  std::condition_variable work_changed_, results_ready_;
  std::atomic<uint64_t> announcements_{0};  // tells spinning helpers to look at the queue again
  std::vector<Worker> workers_;
  std::map<Place, Request, std::greater<>> queue_;
  std::unordered_map<int64_t, Place> places_;
  int64_t arrivals_ = 0;
  std::vector<Result> results_;
  bool out_of_memory_ = false;  // A flag, since there may be no room for results that say so.
  std::once_flag joined_;
};

}  // namespace seqglass
