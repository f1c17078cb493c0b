#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL names it.

namespace ingot {

class Sha256 {
 public:
  Sha256();

  Sha256& Add(std::string_view bytes);

  // In hex, as `sha256sum` prints it. Nothing may be added afterwards.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace ingot
