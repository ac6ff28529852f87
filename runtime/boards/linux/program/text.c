/* Formatting, and messages. */
#include <stdarg.h>

#include "link/board.h"
#include "program.h"

/* A buffer always has a zero past its size, so its text ends. */
static void put(struct buffer* text, int character) { *(char*)extend(text, 1) = (char)character; }

static void put_text(struct buffer* text, const char* part) {
  while (*part != 0) put(text, *part++);
}

static void put_unsigned(struct buffer* text, uint64_t number) {
  if (number >= 10) put_unsigned(text, number / 10);
  put(text, '0' + (int)(number % 10));
}

static void put_signed(struct buffer* text, int64_t number) {
  if (number < 0) put(text, '-');
  put_unsigned(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* As printf's %g: six digits, without the zeros at their end. */
static void put_real(struct buffer* text, double number) {
  if (__builtin_signbit(number)) put(text, '-'), number = -number;
  if (number == 0 || number - number != 0) {
    put_text(text, number == 0 ? "0" : number > 0 ? "inf" : "nan");
    return;
  }
  int exponent = 5;
  for (; number < 99999.95; number *= 10) --exponent;
  for (; number >= 999999.5; number /= 10) ++exponent;
  const int plain = exponent >= -4 && exponent < 6;
  const int first = plain ? exponent : 0;
  int digits = (int)(number + 0x1p52 - 0x1p52); /* rounds ties to even */
  for (int place = first > 0 ? first : 0; digits > 0 || place >= 0; --place) {
    if (place == -1) put(text, '.');
    put(text, place > first ? '0' : '0' + digits / 100000);
    if (place <= first) digits = digits % 100000 * 10;
  }
  if (plain) return;
  const int size = exponent < 0 ? -exponent : exponent;
  append(text, "e%s%s%d", exponent < 0 ? "-" : "+", size < 10 ? "0" : "", size);
}

static void put_json(struct buffer* text, const char* part) {
  put(text, '"');
  for (; *part != 0; ++part) {
    if (*part == '"' || *part == '\\') put(text, '\\');
    put(text, (unsigned char)*part < ' ' ? ' ' : *part);
  }
  put(text, '"');
}

static void put_shape(struct buffer* text, const struct shape* shape) {
  put(text, '[');
  for (int axis = 0; axis < shape->rank; ++axis) append(text, axis > 0 ? ", %l" : "%l", shape->extents[axis]);
  put(text, ']');
}

static void put_formatted(struct buffer* text, const char* format, va_list values) {
  extend(text, 0);
  for (; *format != 0; ++format) {
    switch (*format == '%' ? *++format : 0) {
      case 's': put_text(text, va_arg(values, const char*)); break;
      case 'j': put_json(text, va_arg(values, const char*)); break;
      case 'd': put_signed(text, va_arg(values, int)); break;
      case 'l': put_signed(text, va_arg(values, int64_t)); break;
      case 'u': put_unsigned(text, va_arg(values, uint64_t)); break;
      case 'g': put_real(text, va_arg(values, double)); break;
      case 'S': put_shape(text, va_arg(values, const struct shape*)); break;
      default: put(text, *format);
    }
  }
}

#define PUT_ARGUMENTS(text, format)      \
  do {                                   \
    va_list values;                      \
    va_start(values, format);            \
    put_formatted(text, format, values); \
    va_end(values);                      \
  } while (0)

void append(struct buffer* text, const char* format, ...) { PUT_ARGUMENTS(text, format); }

const char* formatted(const char* format, ...) {
  struct buffer text = {0};
  PUT_ARGUMENTS(&text, format);
  return text.bytes;
}

void print(const struct buffer* text) {
  const long result = write_all(STANDARD_OUTPUT, text);
  if (result < 0) fail("cannot write to standard output: %s", error_text(result));
}

static void say(long descriptor, const char* format, const char* message) {
  struct buffer line = {0};
  append(&line, format, message);
  write_all(descriptor, &line);
}

void warn(const char* format, ...) {
  struct buffer text = {0};
  PUT_ARGUMENTS(&text, format);
  say(STANDARD_ERROR, "warning: %s\n", text.bytes);
}

__attribute__((noreturn)) static void end_with(int status, const char* message) {
  say(STANDARD_ERROR, "error: %s\n", message);
  if (status == 2) say(STANDARD_ERROR, "`%s --help` lists the inputs and the options.\n", options.program);
  if (options.json) say(STANDARD_OUTPUT, "{\"error\": %j}\n", message);
  board_exit(status);
}

void fail(const char* format, ...) {
  /* Saying that memory has run out takes some. */
  static int failing;
  if (failing++) board_exit(1);
  struct buffer text = {0};
  PUT_ARGUMENTS(&text, format);
  end_with(1, text.bytes);
}

void fail_usage(const char* format, ...) {
  struct buffer text = {0};
  PUT_ARGUMENTS(&text, format);
  end_with(2, text.bytes);
}

const char* after_prefix(const char* text, const char* prefix) {
  for (; *prefix != 0; ++prefix, ++text) {
    if (*text != *prefix) return NULL;
  }
  return text;
}

int64_t parse_count(const char** text) {
  const char* const start = *text;
  int64_t count = 0;
  for (; **text >= '0' && **text <= '9'; ++*text) {
    if (count >= INT64_MAX / 10) return NONE;
    count = count * 10 + (**text - '0');
  }
  return *text == start ? NONE : count;
}
