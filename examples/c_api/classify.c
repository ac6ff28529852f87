/* Runs a classifier on RISC-V, and prints the best class and its score for each sample in a file of raw floats.
 *
 *   cc classify.c $(pkg-config --cflags --libs onnx2rv) -o classify
 *   ./classify model.onnx images.raw --march rv32imac */
#include <onnx2rv.h>
#include <stdio.h>
#include <stdlib.h>

static void tell(onnx2rv_status status, const onnx2rv_report* report) {
  const char* text;
  for (size_t i = 0; (text = onnx2rv_report_note(report, i)); ++i) fprintf(stderr, "note: %s\n", text);
  for (size_t i = 0; (text = onnx2rv_report_warning(report, i)); ++i) fprintf(stderr, "warning: %s\n", text);
  if (status != ONNX2RV_OK) fprintf(stderr, "error: %s\n", onnx2rv_report_error(report));
}

static void print_best(const onnx2rv_tensor* output) {
  const float* scores = onnx2rv_tensor_data(output);
  size_t best = 0;
  for (size_t i = 1; i < onnx2rv_tensor_bytes(output) / sizeof *scores; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("%zu %.4f\n", best, scores[best]);
}

static onnx2rv_status classify(onnx2rv_runner* runner, FILE* samples, onnx2rv_report* report) {
  const onnx2rv_tensor* input = onnx2rv_input(runner, 0);
  const int64_t* shape = onnx2rv_tensor_shape(input);
  const size_t rank = onnx2rv_tensor_rank(input);
  size_t bytes = sizeof(float);
  for (size_t axis = 0; axis < rank; ++axis) bytes *= shape[axis];

  void* sample = malloc(bytes);
  onnx2rv_status status = sample ? ONNX2RV_OK : ONNX2RV_USER_ERROR;
  while (status == ONNX2RV_OK && fread(sample, bytes, 1, samples) == 1) {
    status = onnx2rv_set_input(runner, onnx2rv_tensor_name(input), "float32", shape, rank, sample, bytes, report);
    if (status == ONNX2RV_OK) status = onnx2rv_run(runner, report);
    if (status == ONNX2RV_OK) print_best(onnx2rv_output(runner, 0));
    tell(status, report);
  }
  free(sample);
  return status;
}

int main(int argc, const char** argv) {
  FILE* samples = argc >= 3 ? fopen(argv[2], "rb") : NULL;
  if (!samples) {
    fprintf(stderr, "usage: classify MODEL SAMPLES [OPTION...], with onnx2rv %s\n", onnx2rv_version());
    return ONNX2RV_USAGE_ERROR;
  }
  onnx2rv_report* report = onnx2rv_report_new();
  onnx2rv_runner* runner;
  onnx2rv_status status = onnx2rv_open(argv[1], argv + 3, &runner, report);
  tell(status, report);
  if (status == ONNX2RV_OK) status = classify(runner, samples, report);
  onnx2rv_close(runner);
  onnx2rv_report_free(report);
  fclose(samples);
  return status;
}
