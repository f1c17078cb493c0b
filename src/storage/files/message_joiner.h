#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "storage/files/container_format.h"

namespace ingot {

// Undoes a MessageReader: makes a file's bytes of its rows. They must come by group, in any order within each.
class MessageJoiner {
 public:
  MessageJoiner(const Layout& layout, std::function<void(std::string_view)> write);

  void Add(int64_t line, std::optional<std::string_view> raw, std::string_view entry, std::string_view eol);
  void End();

 private:
  void AddLine(int64_t number, std::string_view bytes);
  void WriteFirstWaiting();

  std::optional<ContainerFormat> format_;
  std::function<void(std::string_view)> write_;
  std::string bytes_;
  int64_t next_line_ = 1;
  std::multimap<int64_t, std::string> waiting_;  // Lines that came before their turn.
  size_t waiting_bytes_ = 0;
};

}  // namespace ingot
