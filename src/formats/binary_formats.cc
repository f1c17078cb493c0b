#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include "base/limits.h"
#include "formats/formats.h"
#include "segment/arrow_errors.h"

namespace ingot {
namespace {

// Arrow calls this from destructors, so nothing may be thrown through it.
class OutputStream final : public arrow::io::OutputStream {
 public:
  explicit OutputStream(Output output) : output_(std::move(output)) {}

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t bytes) override {
    if (closed_) return arrow::Status::IOError("the output is closed");
    try {
      output_({static_cast<const char*>(data), static_cast<size_t>(bytes)});
    } catch (const Error& error) {
      return arrow::Status::IOError(error.what());
    }
    position_ += bytes;
    return arrow::Status::OK();
  }

  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return closed_; }

 private:
  Output output_;
  int64_t position_ = 0;
  bool closed_ = false;
};

class ParquetSink final : public ResultSink {
 public:
  explicit ParquetSink(Output output) : stream_(std::make_shared<OutputStream>(std::move(output))) {}
  ParquetSink(const ParquetSink&) = delete;
  ParquetSink& operator=(const ParquetSink&) = delete;

  // A result that failed midway gets no footer, so that it cannot pass for a whole one.
  ~ParquetSink() override { std::ignore = stream_->Close(); }

  Form form() const override { return Form::kBatches; }

  void Begin(std::span<const ResultColumn> /*columns*/) override {
    if (writer_) Fail(ErrorKind::kUsage, "a Parquet file holds one result, and this is the second");
  }

  void Rows(const Batch& batch) override {
    if (!writer_) {
      const auto properties = parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build();
      writer_ =
          OrFail(parquet::arrow::FileWriter::Open(*batch->schema(), arrow::default_memory_pool(), stream_, properties));
    }
    if (group_bytes_ >= kSegmentBytesMax) {
      OrFail(writer_->NewBufferedRowGroup());
      group_bytes_ = 0;
    }
    group_bytes_ += BatchBytes(*batch);
    OrFail(writer_->WriteRecordBatch(*batch));
  }

  void End() override { OrFail(writer_->Close()); }

 private:
  std::shared_ptr<OutputStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  int64_t group_bytes_ = 0;
};

class ArrowStreamSink final : public ResultSink {
 public:
  explicit ArrowStreamSink(Output output) : stream_(std::make_shared<OutputStream>(std::move(output))) {}

  Form form() const override { return Form::kBatches; }

  void Begin(std::span<const ResultColumn> /*columns*/) override {
    if (writer_) Fail(ErrorKind::kUsage, "an Arrow stream holds one result, and this is the second");
  }

  void Rows(const Batch& batch) override {
    if (!writer_) writer_ = OrFail(arrow::ipc::MakeStreamWriter(stream_, batch->schema()));
    if (batch->num_rows() > 0) OrFail(writer_->WriteRecordBatch(*batch));
  }

  void End() override { OrFail(writer_->Close()); }

 private:
  std::shared_ptr<OutputStream> stream_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

}  // namespace

std::unique_ptr<ResultSink> ParquetFormat(Output output) { return std::make_unique<ParquetSink>(std::move(output)); }

std::unique_ptr<ResultSink> ArrowStreamFormat(Output output) {
  return std::make_unique<ArrowStreamSink>(std::move(output));
}

}  // namespace ingot
