#include "engine.h"

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <utility>

#include "rules.h"

namespace seqglass {
namespace {

int checked_threads(int threads) {
  if (threads < 1 || threads > 1024) throw std::invalid_argument("threads must be from 1 to 1024");
  return threads;
}

// How many places a sentence moves up the queue: about as many as will finish while it runs.
// Sentences then end nearly in their order, and no long one is left to run alone at the end.
int64_t head_start(const Request& request, size_t workers) {
  constexpr size_t kLongest = 128;
  return 2 * workers * std::min(request.source.size(), kLongest) / request.options->rows();
}

// A thread's first exception allocates its record of exceptions, and glibc ends the process if
// that fails. Asking for the current one allocates the record while there is room.
void prepare_to_throw() { static_cast<void>(std::current_exception()); }

}  // namespace

Engine::Engine(Model model, const Kernels& kernels, int threads, std::vector<int> shortlist,
               std::shared_ptr<Permits> permits)
    : model_(std::move(model)),
      vocabulary_(model_, std::move(shortlist)),
      permits_(permits ? std::move(permits) : std::make_shared<Permits>(threads)),
      context_(model_, kernels, checked_threads(threads),
               [this] {
                 if (permits_->has_spare()) work_changed_.notify_one();
               }),
      workers_(threads) {
  prepare_to_throw();
  for (int i = 0; i < threads; ++i)
    workers_[i].batch = std::make_unique<Batch>(context_, vocabulary_, i);
  try {
    for (int i = 0; i < threads; ++i) workers_[i].thread = std::thread(&Engine::work, this, i);
  } catch (...) {
    close();
    throw;
  }
}

void Engine::submit(std::vector<Request> requests) {
  for (const Request& request : requests) check_request(request, model_.shape);
  const std::lock_guard lock(mutex_);
  if (context_.stopping) throw std::invalid_argument("the engine is closed");
  for (Request& request : requests) {
    const int64_t arrival = arrivals_++;
    const Place place{request.urgency(), head_start(request, workers_.size()) - arrival, -arrival};
    places_[request.id] = place;
    queue_.emplace(place, std::move(request));
  }
  announce();
}

void Engine::cancel(int64_t id) {
  const std::lock_guard lock(mutex_);
  if (const auto queued = places_.extract(id)) {
    queue_.erase(queued.mapped());
    return;
  }
  for (Worker& worker : workers_)
    if (worker.rows) worker.cancelled.push_back(id);
}

std::vector<Result> Engine::wait() {
  prepare_to_throw();
  std::unique_lock lock(mutex_);
  results_ready_.wait(lock,
                      [&] { return context_.stopping || out_of_memory_ || !results_.empty(); });
  if (results_.empty() && std::exchange(out_of_memory_, false)) throw std::bad_alloc();
  return std::exchange(results_, {});
}

void Engine::close() {
  {
    const std::lock_guard lock(mutex_);
    context_.stopping = true;
    results_.clear();
    announce();
  }
  results_ready_.notify_all();
  std::call_once(joined_, [&] {
    for (Worker& worker : workers_)
      if (worker.thread.joinable()) worker.thread.join();
  });
}

std::map<std::string, double> Engine::profile() const {
  std::map<std::string, double> totals;
  for (const Worker& worker : workers_) {
    const Profile& profile = worker.batch->profile();
    for (size_t i = 0; i < kOperationNames.size(); ++i)
      totals[kOperationNames[i]] += static_cast<double>(profile.nanoseconds[i]) * 1e-9;
    totals["multiply_adds"] += static_cast<double>(profile.multiply_adds);
  }
  return totals;
}

void Engine::work(int index) {
  prepare_to_throw();
  std::unique_lock lock(mutex_);
  while (!context_.stopping) {
    try {
      step(index, lock);
    } catch (const std::bad_alloc&) {
      if (!lock) lock.lock();
      workers_[index].batch->clear();
      queue_.clear();
      places_.clear();
      out_of_memory_ = true;
      results_ready_.notify_one();
    }
  }
}

void Engine::step(int index, std::unique_lock<std::mutex>& lock) {
  Worker& worker = workers_[index];
  refill(worker);
  if (worker.batch->empty()) return idle(index, lock);
  lock.unlock();
  std::unique_lock permit(*permits_);
  std::vector<Result> results = worker.batch->advance();
  permit.unlock();
  lock.lock();
  if (results.empty() || context_.stopping) return;
  std::ranges::move(results, std::back_inserter(results_));
  results_ready_.notify_one();
}

void Engine::refill(Worker& worker) {
  Batch& batch = *worker.batch;
  for (int64_t id : std::exchange(worker.cancelled, {})) batch.remove(id);
  worker.rows = batch.rows();
  if (batch.empty() && !should_start_batch()) return;
  while (!queue_.empty() && batch.has_room(queue_.begin()->second)) {
    Request request = std::move(queue_.extract(queue_.begin()).mapped());
    places_.erase(request.id);
    batch.add(std::move(request));
  }
  worker.rows = batch.rows();
  const auto is_idle = [](const Worker& other) { return other.rows == 0; };
  if (should_start_batch() && std::ranges::any_of(workers_, is_idle)) announce();
}

// A further batch pays only if it, or each of the others, is large enough to be efficient.
bool Engine::should_start_batch() const {
  const auto is_small = [](const Worker& other) {
    return other.rows > 0 && other.rows < kEfficientRows;
  };
  return std::ssize(queue_) >= kEfficientRows ||
         (!queue_.empty() && std::ranges::none_of(workers_, is_small));
}

void Engine::idle(int index, std::unique_lock<std::mutex>& lock) {
  const uint64_t seen = announcements_;
  const auto has_news = [&] { return announcements_.load(std::memory_order_relaxed) != seen; };
  if (std::ranges::any_of(workers_, &Worker::rows)) {
    lock.unlock();
    if (const std::unique_lock permit(*permits_, std::try_to_lock); permit)
      context_.team.help(index, [&] { return has_news() || permits_->is_awaited(); });
    lock.lock();
  }
  if (has_news()) return;
  ++context_.team.sleeping;
  work_changed_.wait(lock);  // A missed call for help is harmless: the next loop calls again.
  --context_.team.sleeping;
}

void Engine::announce() {
  ++announcements_;
  work_changed_.notify_all();
}

}  // namespace seqglass
