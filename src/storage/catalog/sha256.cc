#include "storage/catalog/sha256.h"

#include <openssl/evp.h>

#include "base/core/error.h"
#include "base/core/text.h"

namespace ingot {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), &EVP_MD_CTX_free) {
  Check(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

Sha256& Sha256::Add(std::string_view bytes) {
  Check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

std::string Sha256::Finish() {
  std::string digest(EVP_MD_CTX_get_size(context_.get()), '\0');
  Check(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1);
  return Hex(digest);
}

}  // namespace ingot
