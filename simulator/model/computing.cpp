#include "model/computing.hpp"

#include <sched.h>

#include <cstdio>

#include "model/modules.hpp"
#include "model/timeline.hpp"
#include "model/virtual_memory.hpp"

namespace cudashim::simulator {

namespace {

using interpreter::Address;
using interpreter::Shadow;

unsigned count_processors() {
  cpu_set_t processors = {};
  sched_getaffinity(0, sizeof processors, &processors);
  return std::max(CPU_COUNT(&processors), 1);
}

struct FaultMessages : std::set<std::string> {};

// What kernels' malloc has given out, by context.
struct KernelHeaps : std::map<Handle, std::size_t> {};

// The card, for one launch.
class CardForKernel final : public interpreter::Machine {
 public:
  CardForKernel(Context& context, bool is_watched) : context_(context), is_watched_(is_watched) {}

  std::optional<interpreter::Region> region_at(Address address) override {
    const Allocation* found = the<Memory>().find(address);
    if (found == nullptr || found->block == nullptr || !can_reach(*found)) return std::nullopt;
    const bool is_constant = found->origin == Origin::variable && !found->block->has_writers();
    const Opened& opened = open(found->block);
    return interpreter::Region{found->range.start, found->range.size, opened.bytes,
                               opened.shadow.get(), !is_constant};
  }

  std::string describe(Address address) override { return the<Memory>().describe(address); }

  Address allocate(std::size_t size) override {
    std::size_t& used = the<KernelHeaps>()[context_.handle];
    const std::size_t limit = context_.limit(CU_LIMIT_MALLOC_HEAP_SIZE);
    if (size == 0 || size > limit || used > limit - size) return 0;
    Allocation& allocation = the<Memory>().allocate(
        {{}, Kind::device, context_.card, context_.handle, 0, Origin::kernel}, size);
    used += size;
    allocation.pool_entry = {nullptr, [&used, size](void*) { used -= size; }};
    return allocation.range.start;
  }

  bool free(Address address) override {
    const Allocation* found = the<Memory>().find(address);
    if (found == nullptr || found->origin != Origin::kernel || found->range.start != address)
      return false;
    the<Memory>().free(address);
    return true;
  }

  void report(const std::string& message) override {
    say_once(message);
    the<Tally>().count_fault(message);
    the<Tally>().count_failure("--check races has found the faults above.");
  }

  void say(const std::string& message) override { say_once(message); }

  // Gives whether the host can now read unknown bytes without a call.
  bool close_all(const std::string& writer) {
    bool has_reached_host = false;
    for (const auto& [block, opened] : opened_) {
      if (opened.shadow != nullptr && block->close(opened.shadow.get(), writer) &&
          block->is_on_host())
        has_reached_host = true;
    }
    return has_reached_host;
  }

 private:
  struct Opened {
    std::byte* bytes;
    std::unique_ptr<Shadow, void (*)(void*)> shadow;
  };

  [[nodiscard]] bool can_reach(const Allocation& allocation) const {
    if (allocation.mapping != nullptr) return allocation.mapping->access.contains(context_.card);
    const bool is_near = allocation.is_on_host() || allocation.card == context_.card ||
                         context_.card->reaches.contains(allocation.card);
    return is_near && allocation.origin != Origin::array;
  }

  const Opened& open(const std::shared_ptr<Block>& block) {
    if (const auto found = opened_.find(block); found != opened_.end()) return found->second;
    if (!block->count_as_computed())
      throw interpreter::Abandoned{"its memory is past what --compute allows"};
    // Untouched, its pages cost nothing.
    Opened opened = {
        nullptr,
        {is_watched_ ? static_cast<Shadow*>(std::calloc(block->size(), 1)) : nullptr, std::free}};
    require(!is_watched_ || opened.shadow != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
    opened.bytes = block->open(opened.shadow.get(), the<Settings>().checks_races);
    return opened_.emplace(block, std::move(opened)).first->second;
  }

  Context& context_;
  bool is_watched_;
  std::map<std::shared_ptr<Block>, Opened> opened_;
};

interpreter::Launch launch_of(const KernelCall& call, Context& context) {
  static const unsigned processors = count_processors();
  const auto& [grid, block, shared_memory] = call.shape;
  const unsigned multiprocessors = call.card->attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const int at_once =
      call.kernel->on(*call.card)
          .blocks_per_multiprocessor(static_cast<int>(block.volume()), shared_memory);
  const bool checks_races = the<Settings>().checks_races;
  return {call.tally->name,
          {grid.x, grid.y, grid.z},
          {block.x, block.y, block.z},
          shared_memory,
          call.arguments->bytes,
          multiprocessors,
          std::size_t{multiprocessors} * std::max(at_once, 1),
          context.limit(CU_LIMIT_STACK_SIZE),
          call.is_cooperative,
          checks_races || Block::has_had_unknown_bytes,
          checks_races,
          processors};
}

// With a fault it has finished too.
bool has_finished(const KernelCall& call, Queue& queue, const std::string& heading,
                  const std::function<void()>& work) {
  try {
    work();
  } catch (const interpreter::Fault& fault) {
    const std::string& message = *the<FaultMessages>().insert(heading + fault.message).first;
    say_once(message);
    the<Tally>().count_fault(message);
    // A program that ignores the status may get the right values even so. It is wrong all the same.
    if (fault.code != CUDA_ERROR_ASSERT && fault.code != CUDA_ERROR_LAUNCH_FAILED)
      the<Tally>().count_failure("a kernel had the fault above.");
    queue.fail_later(LateError::Cause::failed, &message, fault.code);
  } catch (const interpreter::Abandoned& abandoned) {
    if (!abandoned.reason.empty())
      say_once(call.tally->name + " is skipped, since " + abandoned.reason + ".");
    return false;
  }
  return true;
}

bool is_current(const Decoded& decoded, const Context& context) {
  return decoded.context == context.handle && std::ranges::all_of(decoded.variables, [](Word each) {
           return the<Memory>().find(each) != nullptr;
         });
}

}  // namespace

std::shared_ptr<Decoded> decoded_for(Kernel& kernel, Context& context) {
  KernelOnCard& own = kernel.on(*context.card);
  if (own.is_always_skipped || (own.decoded != nullptr && is_current(*own.decoded, context)))
    return own.decoded;
  const interpreter::Linked* ptx = kernel.module->ptx_for(*context.card);
  own.is_always_skipped = ptx == nullptr || ptx->function(kernel.symbol).thing == nullptr;
  if (own.is_always_skipped) {
    const std::string number = std::to_string(context.card->architecture());
    if (the<Settings>().compute_budget == 0) return nullptr;
    say_once(
        "kernels that have no PTX for this card are skipped. To compute yours, build them with "
        "-arch=sm_" +
        number + ", which adds PTX, or for a cubin with -lineinfo.");
    return nullptr;
  }
  auto decoded = std::make_shared<Decoded>(Decoded{nullptr, context.handle, {}});
  const auto address_of_variable = [&](interpreter::Found<PtxVariable> declared) {
    return decoded->variables.emplace_back(
        kernel.module->variable_for(*ptx, declared).address_in(context));
  };
  try {
    decoded->program = interpreter::decode(*ptx, kernel.symbol, address_of_variable);
  } catch (const interpreter::Unsupported& lack) {
    own.is_always_skipped = the<Settings>().is_lenient;
    const std::string message =
        kernel.tally().name + " needs " + lack.what + ", which is not simulated.";
    if (!own.is_always_skipped) {
      // Many programs never ask for a launch's status, and would read what was there before.
      the<Tally>().count_failure_of_simulator(message);
      refuse(message + " With --compute none or --lenient it is skipped.");
    }
    say_once(message + " It is skipped.");
    return own.decoded = nullptr;
  } catch (const BadImage& bad) {
    const std::string message =
        "the PTX of " + kernel.tally().name + " is not valid: " + bad.reason + ".";
    the<Tally>().count_failure(message);
    fail_saying(CUDA_ERROR_INVALID_PTX, message);
  }
  return own.decoded = decoded;
}

bool compute(const KernelCall& call, Queue& queue) {
  if (call.library_work != nullptr) {
    return has_finished(call, queue, call.tally->name + ": ",
                        [&] { call.tally->counts.computed += (*call.library_work)() ? 1 : 0; });
  }
  Context& context = the<Devices>().context(call.decoded->context);
  const interpreter::Launch launch = launch_of(call, context);
  CardForKernel machine(context, launch.is_watched);
  std::string output;
  const bool is_computed = has_finished(
      call, queue, "", [&] { interpreter::run(*call.decoded->program, launch, machine, output); });
  if (is_computed) ++call.tally->counts.computed;
  if (is_computed && !output.empty()) {
    std::fwrite(output.data(), 1, output.size(), stdout);
    std::fflush(stdout);
  }
  if (machine.close_all(call.tally->name) && is_computed)
    queue.fail_later(LateError::Cause::reached_host_memory, &call.tally->name);
  return is_computed;
}

}  // namespace cudashim::simulator
