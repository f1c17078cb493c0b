#include "storage/shredded/planes.h"

#include <bit>
#include <vector>

namespace ingot {
namespace {

constexpr uint8_t kOfSteps = 0x10;

template <typename Unsigned>
Unsigned StepBetween(Unsigned from, Unsigned to) {
  const Unsigned step = to - from;
  return step << 1 ^ (0 - (step >> (8 * sizeof(step) - 1)));
}

// By a sample, and only if they are clearly smaller: a few common values are cheaper than the steps between them.
template <typename Number, typename Unsigned>
bool AreStepsSmaller(std::span<const Number> numbers, Unsigned least) {
  size_t bits = 0;
  size_t step_bits = 0;
  for (size_t index = 1; index < numbers.size(); index += 1 + numbers.size() / 64) {
    bits += std::bit_width<Unsigned>(numbers[index] - least);
    step_bits += std::bit_width(StepBetween<Unsigned>(numbers[index - 1], numbers[index]));
  }
  return 8 * step_bits < 7 * bits;
}

}  // namespace

void AppendPacked(std::string_view bytes, Effort effort, ByteWriter& out) {
  constexpr size_t kBytesMin = 256;
  ByteWriter frame;
  if (bytes.size() >= kBytesMin) Compress(bytes, effort, frame);
  const bool gains = frame.size() > 0 && frame.size() < bytes.size() - bytes.size() / 32;
  out.AppendVarint(gains ? frame.size() : 0);
  out.Append(gains ? frame.view() : bytes);
}

void TakePacked(ByteReader& in, std::span<char> room) {
  const std::string_view frame = TakeSized(in);
  frame.empty() ? void(std::ranges::copy(in.Take(room.size()), room.data())) : Decompress(frame, room);
}

void AppendSizedPacked(std::string_view bytes, Effort effort, ByteWriter& out) {
  out.AppendVarint(bytes.size());
  AppendPacked(bytes, effort, out);
}

std::string_view TakeSizedPacked(ByteReader& in, size_t bytes_max, ByteWriter& room) {
  const size_t size = TakeAtMost(in, bytes_max);
  char* const bytes = room.Extend(size);
  TakePacked(in, {bytes, size});
  return {bytes, size};
}

void AppendSized(std::string_view bytes, ByteWriter& out) {
  out.AppendVarint(bytes.size());
  out.Append(bytes);
}

size_t TakeAtMost(ByteReader& in, size_t max) {
  const uint64_t number = in.TakeVarint();
  RequireIntact(number <= max, "a number is too large");
  return number;
}

template <typename Number>
void AppendPlanes(std::span<const Number> numbers, ByteWriter& out) {
  using Unsigned = std::make_unsigned_t<Number>;
  if (numbers.empty()) return;
  const size_t count = numbers.size();
  const auto least = static_cast<Unsigned>(std::ranges::min(numbers));
  const bool of_steps = AreStepsSmaller(numbers, least);
  const auto distances = std::make_unique_for_overwrite<Unsigned[]>(count);
  if (of_steps) {
    distances[0] = 0;
    for (size_t index = 1; index < count; ++index)
      distances[index] = StepBetween<Unsigned>(numbers[index - 1], numbers[index]);
  } else {
    for (size_t index = 0; index < count; ++index) distances[index] = numbers[index] - least;
  }
  Unsigned all = 0;
  for (size_t index = 0; index < count; ++index) all |= distances[index];
  const int planes = (std::bit_width(all) + 7) / 8;
  out.AppendFixed(static_cast<uint8_t>(planes | (of_steps ? kOfSteps : 0)));
  out.AppendZigzag(static_cast<Number>(of_steps ? numbers.front() : least));
  ByteWriter room;
  char* __restrict const plane = room.Extend(count);
  for (int shift = 0; shift < 8 * planes; shift += 8) {
    for (size_t index = 0; index < count; ++index) plane[index] = static_cast<char>(distances[index] >> shift);
    AppendPacked({plane, count}, Effort::kEntropy, out);
  }
}

template <typename Number>
void TakePlanes(ByteReader& in, std::span<Number> numbers) {
  using Unsigned = std::make_unsigned_t<Number>;
  if (numbers.empty()) return;
  const size_t count = numbers.size();
  const auto head = in.TakeFixed<uint8_t>();
  const size_t planes = head & ~kOfSteps;
  RequireIntact(planes <= sizeof(Number), "its numbers are too wide");
  auto base = static_cast<Unsigned>(in.TakeZigzag());
  auto* __restrict const sums = reinterpret_cast<Unsigned*>(numbers.data());
  std::fill_n(sums, count, (head & kOfSteps) != 0 ? 0 : base);
  ByteWriter room;
  char* const plane = room.Extend(count);
  for (size_t shift = 0; shift < 8 * planes; shift += 8) {
    TakePacked(in, {plane, count});
    for (size_t index = 0; index < count; ++index) sums[index] += Unsigned{static_cast<uint8_t>(plane[index])} << shift;
  }
  for (size_t index = 0; (head & kOfSteps) != 0 && index < count; ++index)
    sums[index] = base += sums[index] >> 1 ^ (0 - (sums[index] & 1));
}

template void AppendPlanes(std::span<const uint32_t>, ByteWriter&);
template void AppendPlanes(std::span<const int64_t>, ByteWriter&);
template void TakePlanes(ByteReader&, std::span<uint32_t>);
template void TakePlanes(ByteReader&, std::span<int64_t>);

}  // namespace ingot
