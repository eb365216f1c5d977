#include "model/devices.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "model/memory.hpp"
#include "model/streams.hpp"

namespace cudashim::simulator {

namespace {

// Plain data, since a program may call CUDA after its thread's destructors have run.
thread_local std::array<Handle, 64> context_stack;
thread_local std::size_t context_depth;

void stop_if_a_real_gpu_is_required() {
  const char* variable = std::getenv("CUDASHIM_REQUIRE");
  std::string value = variable != nullptr ? variable : "";
  std::erase_if(value, [](char c) { return std::strchr("\"' \t\r\n", c) != nullptr; });
  for (const char* off : {"", "0", "no", "off", "false", "none"}) {
    if (strcasecmp(value.c_str(), off) == 0) return;
  }
  say_once("the GPU is only simulated. Stopping, as CUDASHIM_REQUIRE asks.");
  std::abort();
}

}  // namespace

int Card::attribute(int which) const {
  require(which > 0 && which < CU_DEVICE_ATTRIBUTE_MAX);
  return which == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? number + 1 : facts.attributes[which];
}

int Card::architecture() const {
  return 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::array<char, 16> Card::uuid() const {
  std::array<char, 16> bytes = {"?simulated card"};
  bytes[0] = static_cast<char>(number);
  return bytes;
}

std::string Card::uuid_text() const {
  std::string text = "GPU-";
  for (const char byte : uuid()) {
    if (text.size() >= 12 && text.size() <= 27 && text.size() % 5 == 2) text += '-';
    text += "0123456789abcdef"[byte >> 4 & 15];
    text += "0123456789abcdef"[byte & 15];
  }
  return text;
}

std::string Card::bus_id() const {
  char text[32];
  std::snprintf(text, sizeof text, "0000:%02X:00.0", attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
  return text;
}

std::size_t& Context::limit(int which) {
  require(which >= 0 && which < CU_LIMIT_MAX, CUDA_ERROR_UNSUPPORTED_LIMIT);
  const std::size_t usual = which == CU_LIMIT_STACK_SIZE         ? 1024
                            : which == CU_LIMIT_MALLOC_HEAP_SIZE ? 8 << 20
                                                                 : 0;
  return limits.try_emplace(which, usual).first->second;
}

Devices::Devices() {
  stop_if_a_real_gpu_is_required();
  for (const CardFacts& facts : the<Settings>().cards) {
    Card& card = cards_.emplace_back(Card{facts, static_cast<int>(cards_.size())});
    Context& primary = create_context(card);
    primary.is_active = false;
    card.primary_context = primary.handle;
  }
}

void Devices::start() {
  require(!is_forked_, CUDA_ERROR_NOT_INITIALIZED);
  if (!is_started_) choose_visible_cards();
  is_started_ = true;
  require(!visible_.empty(), CUDA_ERROR_NO_DEVICE);
}

void Devices::require_started() const {
  require(is_started() && !visible_.empty(), CUDA_ERROR_NOT_INITIALIZED);
}

// The list ends at the first entry that names no card.
void Devices::choose_visible_cards() {
  std::vector<Card*> chosen;
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  if (variable == nullptr) {
    for (Card& card : cards_) chosen.push_back(&card);
  }
  for (std::string rest = variable != nullptr ? variable : ""; !rest.empty();) {
    const std::size_t end = rest.find(',');
    Card* card = named(rest.substr(0, end));
    if (card == nullptr) break;
    require(std::ranges::count(chosen, card) == 0, CUDA_ERROR_INVALID_DEVICE);
    chosen.push_back(card);
    rest.erase(0, end == std::string::npos ? end : end + 1);
  }
  visible_ = chosen;
  for (int ordinal = 0; Card * card : visible_) card->ordinal = ordinal++;
}

Card* Devices::named(const std::string& word) {
  if (std::size_t number = 0; std::sscanf(word.c_str(), "%zu", &number) == 1) {
    return number < cards_.size() ? &cards_[number] : nullptr;
  }
  const auto matches = [&](const Card& card) { return card.uuid_text().starts_with(word); };
  const bool is_unique = word.starts_with("GPU-") && std::ranges::count_if(cards_, matches) == 1;
  return is_unique ? &*std::ranges::find_if(cards_, matches) : nullptr;
}

int Devices::count() const {
  require_started();
  return static_cast<int>(visible_.size());
}

Card& Devices::card(int ordinal) {
  require(ordinal >= 0 && ordinal < count(), CUDA_ERROR_INVALID_DEVICE);
  return *visible_[ordinal];
}

Card* Devices::with_bus_id(const char* text) {
  unsigned domain = 0;
  unsigned bus = 0;
  require(text != nullptr && std::sscanf(text, "%x:%x:", &domain, &bus) == 2);
  return domain == 0 && bus >= 1 && bus <= cards_.size() ? &cards_[bus - 1] : nullptr;
}

Context& Devices::context(Handle handle) {
  return contexts_.at(handle, CUDA_ERROR_INVALID_CONTEXT);
}

Context& Devices::create_context(Card& card) {
  const Handle handle = contexts_.add({&card});
  context(handle).handle = handle;
  return context(handle);
}

void Devices::end_context(Context& context) {
  const Handle handle = context.handle;
  Card& card = *context.card;
  the<Streams>().end_context(handle);
  the<Memory>().end_context(handle);
  if (handle == card.primary_context) {
    context = {&card, handle, false};
    card.peers.clear();
  } else {
    contexts_.remove(handle, CUDA_ERROR_INVALID_CONTEXT);
  }
}

Handle Devices::current_handle() {
  return context_depth > 0 ? context_stack[context_depth - 1] : 0;
}

void Devices::set_current(Handle handle) {
  if (context_depth > 0) pop();
  if (handle != 0) push(handle);
}

void Devices::push(Handle handle) {
  require(context_depth < context_stack.size(), CUDA_ERROR_OUT_OF_MEMORY);
  context_stack[context_depth++] = handle;
}

Handle Devices::pop() {
  require(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  return context_stack[--context_depth];
}

Context& Devices::current() {
  require_started();
  require(current_handle() != 0, CUDA_ERROR_INVALID_CONTEXT);
  return contexts_.at(current_handle(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

void Devices::enable_peer(Card& card, Card& peer) {
  require(&card != &peer, CUDA_ERROR_INVALID_DEVICE);
  require(card.peers.insert(&peer).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  card.reaches.insert(&peer);
}

void Devices::disable_peer(Card& card, Card& peer) {
  require(card.peers.erase(&peer) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

}  // namespace cudashim::simulator
