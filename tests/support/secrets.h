/* Made-up secrets. Each is put together from parts, so that no scanner takes it for a real one. */
#pragma once

/* clang-format off */
#define FAKE_10 "aB3" "dE5" "gH7k"
#define FAKE_20 FAKE_10 "Zy9" "Xw2" "Vu4t"
#define FAKE_40 FAKE_20 "qR1" "sT6" "mN8p" "Lk0" "Jc4" "Fb2x"
#define FAKE_HEX "0f1e2d3c4b" "5a69788796" "a5b4c3d2e1" "f00f1e2d3c"
#define FAKE_KEY_LINE FAKE_40 "+/" FAKE_20 "Qq"
#define KEY_BEGIN "-----BEGIN RSA " "PRIVATE" " KEY-----"
#define KEY_END "-----END RSA " "PRIVATE" " KEY-----"
/* clang-format on */
