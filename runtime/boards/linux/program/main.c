/* Runs the samples, and times them. */
#include "link/harts.h"
#include "link/vlen.h"
#include "model.h"
#include "program.h"

/* --time goes on until both are reached. */
enum { LEAST_PASSES = 3, LEAST_NANOSECONDS = 1000000000 };
enum { INVALID_BRANCH = -2 };

static void blame_the_core(int signal) {
  (void)signal;
  fail("this core or its kernel lacks an instruction of %s; compile with the --march that /proc/cpuinfo shows",
       model.march);
}

static void catch_illegal_instructions(void) {
  enum { ILLEGAL_INSTRUCTION = 4, MASK_BYTES = 8 };
  const uintptr_t action[5] = {(uintptr_t)blame_the_core};
  system_call(SYS_RT_SIGACTION, ILLEGAL_INSTRUCTION, (long)action, 0, MASK_BYTES, 0);
}

static void require_wide_core(void) {
  if (!core_is_narrow()) return;
  const int bits = (int)core_vlen();
  if (bits == 0) fail(NARROW_CORE_PROBLEM ", and this core lacks V 1.0; compile with a --march without vectors");
  fail(NARROW_CORE_PROBLEM ", and this core's have %d; compile with a --march that promises no more than zvl%db", bits,
       bits);
}

static int infer(char* arena, int64_t sample, struct buffer* times) {
  const int64_t started = nanoseconds_now();
  const int status = harts_run(arena);
  harts_join();
  const int64_t taken = nanoseconds_now() - started;
  *(int64_t*)extend(times, sizeof taken) = taken;
  if (status >= 0) return status;
  if (status == STATUS_NARROW_CORE)
    fail("the model failed on sample %l with status %d: " NARROW_CORE_PROBLEM "; run it only on such cores", sample,
         status);
  fail("the model failed on sample %l with status %d: %s; %s", sample, status,
       status == INVALID_BRANCH ? "it took a branch that is not valid for the compiled shapes"
                                : "an index or a length was out of range",
       options.has_files ? "check the input data" : "give it data with --input");
}

/* Every pass starts from fresh state, so the first has all the results. */
static void run_pass(const struct samples* samples, char* arena, struct results* results, int is_first) {
  int64_t saturated = 0;
  model_reset(arena);
  for (int64_t sample = 0; sample < samples->count; ++sample) {
    feed_sample(samples, sample, arena);
    saturated += infer(arena, sample, &results->times);
    for (int index = 0; is_first && index < model.output_count; ++index)
      join_output(&results->outputs[index], &model.outputs[index], sample, arena);
  }
  if (!is_first || saturated == 0) return;
  results->status = 1;
  if (model.is_calibrated) {
    warn(
        "a value lay far outside its calibrated range in %l of %l samples, so the outputs may be wrong; calibrate with "
        "data like this",
        saturated, samples->count);
    return;
  }
  warn(
      "a Q16.16 value saturated at +-32768, or was too small to tell from an epsilon, in %l of %l samples, so the "
      "outputs may be wrong; `onnx2rv verify --layers` finds where; scale the model's inputs or weights, or compile "
      "with --precision f32",
      saturated, samples->count);
}

static int wants_another_pass(int64_t passes, int64_t started) {
  if (options.repeat > 0) return passes < options.repeat;
  return options.time && (passes < LEAST_PASSES || nanoseconds_now() - started < LEAST_NANOSECONDS);
}

int program_main(int count, char** arguments) {
  catch_illegal_instructions();
  parse_options(count, arguments);
  require_wide_core();
  struct samples samples;
  read_samples(&samples);
  if (options.output_folder) make_writable_folder(options.output_folder);

  char* const arena = allocate(MODEL_ARENA_SIZE);
  struct results results = {allocate(model.output_count * sizeof(struct array)), samples.count, samples.saturated, {0}};
  harts_start();
  const int64_t started = nanoseconds_now();
  for (int64_t passes = 0; passes == 0 || wants_another_pass(passes, started); ++passes)
    run_pass(&samples, arena, &results, passes == 0);

  for (int index = 0; options.output_folder && index < model.output_count; ++index)
    write_npy(&results.outputs[index], formatted("%s/%s", options.output_folder, model.outputs[index].file_name));
  print_results(&results);
  return 0;
}
