/* Continues a prompt with GPT-2's likeliest tokens. A run reads one token; the arena remembers the earlier ones. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpt2.h"
#include "vocabulary.h"

static _Alignas(GPT2_ARENA_ALIGN) unsigned char arena[GPT2_ARENA_SIZE];

enum kind { END, SPACE, LETTER, DIGIT, OTHER };

/* GPT-2 asks Unicode. Here all beyond ASCII is a letter, so a curly quote beside a word may be cut differently. */
static enum kind kind_of(unsigned char c) {
  return c == 0 ? END : isspace(c) ? SPACE : isalpha(c) || c > 127 ? LETTER : isdigit(c) ? DIGIT : OTHER;
}

/* No token crosses the end of a word: an ending such as 's, or characters of one kind with the space before them. */
static size_t word_length(const char* text) {
  static const char* const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
  for (size_t i = 0; i < sizeof endings / sizeof *endings; ++i) {
    if (strncmp(text, endings[i], strlen(endings[i])) == 0) return strlen(endings[i]);
  }
  size_t length = text[0] == ' ' && text[1] != 0;
  const enum kind kind = kind_of(text[length]);
  while (kind_of(text[length]) == kind) ++length;
  return kind == SPACE && length > 1 && text[length] != 0 ? length - 1 : length;
}

/* END_OF_TEXT if these bytes are no token. */
static int token_of(const char* bytes, size_t length) {
  int token = 0;
  while (token < END_OF_TEXT && (strncmp(VOCABULARY[token], bytes, length) != 0 || VOCABULARY[token][length] != 0))
    ++token;
  return token;
}

/* Byte-pair encoding. Tokens are numbered in the order of their merges, so the pair with the lowest number is next. */
static size_t encode_word(const char* word, size_t count, int* tokens) {
  for (size_t i = 0; i < count; ++i) tokens[i] = token_of(word + i, 1);
  for (;; --count) {
    int best = END_OF_TEXT;
    size_t place = 0;
    const char* pair = word;
    for (size_t i = 0; i + 1 < count; pair += strlen(VOCABULARY[tokens[i++]])) {
      const int merged = token_of(pair, strlen(VOCABULARY[tokens[i]]) + strlen(VOCABULARY[tokens[i + 1]]));
      if (merged < best) best = merged, place = i;
    }
    if (best == END_OF_TEXT) return count;
    tokens[place] = best;
    memmove(tokens + place + 1, tokens + place + 2, (count - place - 2) * sizeof *tokens);
  }
}

/* `tokens` has room for one to each byte. */
static size_t encode(const char* text, int* tokens) {
  size_t count = 0;
  for (; *text != 0; text += word_length(text)) count += encode_word(text, word_length(text), tokens + count);
  return count;
}

static int token_after(int token, size_t position) {
  *gpt2_input_0(arena) = token;
  *gpt2_input_1(arena) = (int64_t)position;
  if (gpt2_run(arena) < 0) {
    fprintf(stderr, "token %d or position %zu is out of range\n", token, position);
    exit(1);
  }
  const float* logits = gpt2_output_0(arena);
  int best = 0;
  for (int i = 1; i < GPT2_OUTPUT_0_SIZE; ++i) best = logits[i] > logits[best] ? i : best;
  return best;
}

int main(int argc, char** argv) {
  const int wanted = argc == 3 ? atoi(argv[2]) : 20;
  if (argc < 2 || argc > 3 || argv[1][0] == 0 || wanted < 1) {
    fprintf(stderr, "usage: %s PROMPT [TOKENS]\n", argv[0]);
    return 2;
  }
  int prompt[strlen(argv[1])];
  const size_t length = encode(argv[1], prompt);
  if (length + wanted > CONTEXT) {
    fprintf(stderr, "%zu tokens and %d more do not fit %d; export with a larger --context\n", length, wanted, CONTEXT);
    return 1;
  }

  setbuf(stdout, NULL);
  gpt2_reset(arena);
  int token = prompt[0];
  for (size_t next = 1; token != END_OF_TEXT; ++next) {
    fputs(VOCABULARY[token], stdout);
    if (next == length + wanted) break;
    const int likeliest = token_after(token, next - 1);
    token = next < length ? prompt[next] : likeliest;
  }
  putchar('\n');
  return 0;
}
