#include "query/streaming.h"

#include <chrono>
#include <duckdb/execution/operator/helper/physical_result_collector.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/main/prepared_statement_data.hpp>
#include <exception>
#include <thread>

#include "sql/tree.h"

namespace ingot {
namespace {

// While another thread has the query's only task, DuckDB's own loops spin, and double the CPU time of a short query.
template <typename Step>
void StepUntilReady(const Step& step) {
  using namespace std::chrono_literals;
  std::chrono::microseconds pause = 0us;
  for (auto before = std::chrono::steady_clock::now(); !step(); before = std::chrono::steady_clock::now()) {
    const bool worked = std::chrono::steady_clock::now() - before > 15us;
    pause = worked ? 0us : std::min<std::chrono::microseconds>(pause + 20us, 500us);
    if (pause > 20us) std::this_thread::sleep_for(pause);
  }
}

void FailOnError(duckdb::BaseQueryResult& result) {
  if (result.HasError()) throw FromDuckDb(result.GetErrorObject());
}

// A query that was left midway must stop before what it reads goes away.
struct CancelOnExit {
  duckdb::ClientContext& context;

  ~CancelOnExit() { context.CancelTransaction(); }
};

class VisitingCollector final : public duckdb::PhysicalResultCollector {
 public:
  VisitingCollector(duckdb::PhysicalPlan& physical_plan, duckdb::PreparedStatementData& data,
                    duckdb::ClientContext& context, const ChunkVisitor& visit, std::exception_ptr& visitor_error)
      : PhysicalResultCollector(physical_plan, data), context_(context), visit_(visit), visitor_error_(visitor_error) {}

  duckdb::SinkResultType Sink(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& /*input*/) const override {
    duckdb::DataChunk view;
    view.InitializeEmpty(types);
    view.Reference(chunk);
    try {
      visit_(view);
    } catch (...) {
      // DuckDB would keep its text only.
      visitor_error_ = std::current_exception();
      throw;
    }
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  }

  bool SinkOrderDependent() const override { return true; }

  duckdb::unique_ptr<duckdb::QueryResult> GetResult(duckdb::GlobalSinkState& /*state*/) const override {
    return duckdb::make_uniq<duckdb::MaterializedQueryResult>(statement_type, properties, names,
                                                              CreateCollection(context_), duckdb::ClientProperties());
  }

 private:
  duckdb::ClientContext& context_;
  const ChunkVisitor& visit_;
  std::exception_ptr& visitor_error_;
};

}  // namespace

void StreamFromThreads(duckdb::ClientContext& context, const StartQuery& start, const HeaderVisitor& begin,
                       const ChunkVisitor& visit) {
  const CancelOnExit cancel = {context};
  const auto pending = start(true);
  FailOnError(*pending);
  StepUntilReady([&] { return duckdb::PendingQueryResult::IsResultReady(pending->ExecuteTask()); });
  FailOnError(*pending);
  const auto result = pending->Execute();
  FailOnError(*result);
  begin({result->names, result->types});
  auto* stream =
      result->type == duckdb::QueryResultType::STREAM_RESULT ? &result->Cast<duckdb::StreamQueryResult>() : nullptr;
  while (true) {
    if (stream != nullptr && stream->IsOpen()) {
      StepUntilReady([&] { return stream->ExecuteTask() != duckdb::StreamExecutionResult::CHUNK_NOT_READY; });
      FailOnError(*result);
    }
    const auto chunk = result->Fetch();
    FailOnError(*result);
    if (!chunk) return;
    visit(*chunk);
  }
}

void StreamOnThisThread(duckdb::ClientContext& context, const StartQuery& start, const HeaderVisitor& begin,
                        const ChunkVisitor& visit) {
  std::exception_ptr visitor_error;
  const CancelOnExit cancel = {context};
  context.config.get_result_collector = [&](duckdb::ClientContext&,
                                            duckdb::PreparedStatementData& data) -> duckdb::PhysicalOperator& {
    return data.physical_plan->Make<VisitingCollector>(data, context, visit, visitor_error);
  };
  const auto pending = start(false);
  context.config.get_result_collector = nullptr;
  FailOnError(*pending);
  begin({pending->names, pending->types});
  const auto result = pending->Execute();
  if (visitor_error) std::rethrow_exception(visitor_error);
  FailOnError(*result);
}

}  // namespace ingot
