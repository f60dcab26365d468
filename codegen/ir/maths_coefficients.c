/* Written by scripts/derive-coefficients. Change that script, and run it again. */
#include "codegen/ir/maths_coefficients.h"

/* clang-format off */
const struct coefficients float32_coefficients = {
    .ln2 = { 0x1.62e4p-1, 0x1.7f7d1cp-20 },
    .log10_2 = { 0x1.344p-2, 0x1.3509f8p-18 },
    .log2_e = { 0x1.715476p+0, 0x1.4ae0cp-26 },
    .log10_e = { 0x1.bcb7bp-2, 0x1.526e5p-26 },
    .two_thirds = { 0x1.555554p-1, 0x1.555556p-25 },
    .half_pi = { 0x1.921fb4p+0, 0x1.4442dp-24, 0x1.84698ap-48 },
    .short_half_pi = { 0x1.9p+0, 0x1.0fdaa2p-7 },
    .erf_end = 4,
    .erfc_pole = 2,
    .erfc_end = 10.25,
    .expm1 = { 5, { /* errs by 0.23 ULP */
        0x1.fffffep-2, 0x1.5554bp-3, 0x1.55570cp-5, 0x1.1227b8p-7, 0x1.6b80bap-10,
    } },
    .tanh = { 5, { /* errs by 0.23 ULP */
        0x1.fffffep-1, 0x1.5554bp-1, 0x1.55570cp-2, 0x1.1227b8p-3, 0x1.6b80bap-5,
    } },
    .log = { 9, { /* errs by 0.07 ULP */
        -0x1.fffff8p-2, 0x1.55555p-2, -0x1.000432p-2, 0x1.99a41ap-3, -0x1.5425c8p-3,
        0x1.226e06p-3, -0x1.0f3f72p-3, 0x1.08603p-3, -0x1.3846a4p-4,
    } },
    .precise_log = { 3, { /* errs by 0.00014 ULP */
        0x1.999ap-2, 0x1.245282p-2, 0x1.dfa06ep-3,
    } },
    .sin = { 3, { /* errs by 0.071 ULP */
        -0x1.555544p-3, 0x1.1106c2p-7, -0x1.9919cap-13,
    } },
    .cos = { 3, { /* errs by 0.0025 ULP */
        0x1.55554ap-5, -0x1.6c0c0ep-10, 0x1.99db7p-16,
    } },
    .asin = { 5, { /* errs by 0.082 ULP */
        0x1.5555c8p-3, 0x1.330202p-4, 0x1.747bfap-5, 0x1.8c3b96p-6, 0x1.595eb6p-5,
    } },
    .atan = { 9, { /* errs by 0.044 ULP */
        -0x1.55553ep-2, 0x1.9991ecp-3, -0x1.242118p-3, 0x1.c0944p-4, -0x1.582536p-4,
        0x1.da9902p-5, -0x1.fe75c2p-6, 0x1.65490ap-7, -0x1.d5908ap-10,
    } },
    .small_erf = { 7, { /* errs by 0.025 ULP */
        0x1.06eba8p-3, -0x1.81273ep-2, 0x1.ce2cf2p-4, -0x1.b7f88cp-6, 0x1.540174p-8,
        -0x1.a3d838p-11, 0x1.491858p-14,
    } },
    .large_erf = { 9, { /* errs by 0.15 ULP */
        0x1.0bcc82p-2, -0x1.27cb58p-2, 0x1.961338p-4, 0x1.c44ad6p-8, -0x1.916312p-7,
        0x1.91a7dap-10, 0x1.9557d8p-11, -0x1.75c53p-13, -0x1.74e548p-16,
    } },
    .erfc = { 10, { /* errs by 0.3 ULP */
        0x1.1ba03ap-1, -0x1.7a9dbap-1, 0x1.a1330ap-2, -0x1.44dfbap-4, -0x1.dc9ef8p-6,
        0x1.aa1336p-7, 0x1.173a02p-8, -0x1.c34186p-10, -0x1.951a7ap-11, 0x1.c24a68p-15,
    } },
};

const struct coefficients float64_coefficients = {
    .ln2 = { 0x1.62e42fefa3p-1, 0x1.3de6af278ece6p-42 },
    .log10_2 = { 0x1.34413509f7p-2, 0x1.3fde623e2566bp-43 },
    .log2_e = { 0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56 },
    .log10_e = { 0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57 },
    .two_thirds = { 0x1.5555555555555p-1, 0x1.5555555555555p-55 },
    .half_pi = { 0x1.921fb54442d18p+0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e09p-107 },
    .short_half_pi = { 0x1.9p+0, 0x1.0fdaa22168c23p-7 },
    .erf_end = 6,
    .erfc_pole = 4,
    .erfc_end = 27.5,
    .expm1 = { 10, { /* errs by 0.18 ULP */
        0x1.0000000000005p-1, 0x1.555555555553bp-3, 0x1.55555555520dfp-5,
        0x1.11111111187b4p-7, 0x1.6c16c17f3fbf6p-10, 0x1.a01a017842c35p-13,
        0x1.a019a665f8731p-16, 0x1.71de8004dedd3p-19, 0x1.28a2d1117728dp-22,
        0x1.ae7990cedd943p-26,
    } },
    .tanh = { 10, { /* errs by 0.18 ULP */
        0x1.0000000000005p+0, 0x1.555555555553bp-1, 0x1.55555555520dfp-2,
        0x1.11111111187b4p-3, 0x1.6c16c17f3fbf6p-5, 0x1.a01a017842c35p-7,
        0x1.a019a665f8731p-9, 0x1.71de8004dedd3p-11, 0x1.28a2d1117728dp-13,
        0x1.ae7990cedd943p-16,
    } },
    .log = { 7, { /* errs by 0.011 ULP */
        0x1.5555555555592p-1, 0x1.999999997ff2cp-2, 0x1.24924941e0219p-2,
        0x1.c71c521555ac2p-3, 0x1.74663cb5bee53p-3, 0x1.39a1eea82abf6p-3,
        0x1.2f037c48ce019p-3,
    } },
    .precise_log = { 7, { /* errs by 0.0001 ULP */
        0x1.9999999999b3p-2, 0x1.2492492457d76p-2, 0x1.c71c722d63126p-3,
        0x1.745ce9e4cdc35p-3, 0x1.3b1eebbb9b6b4p-3, 0x1.0f7ff1db092dcp-3,
        0x1.0e42572bd6157p-3,
    } },
    .sin = { 6, { /* errs by 0.04 ULP */
        -0x1.5555555555546p-3, 0x1.111111110f41ep-7, -0x1.a01a019b86b9fp-13,
        0x1.71de34ff59598p-19, -0x1.ae5e07daacb52p-26, 0x1.5d7794d5c0f62p-33,
    } },
    .cos = { 6, { /* errs by 0.00062 ULP */
        0x1.5555555555549p-5, -0x1.6c16c16c14bc8p-10, 0x1.a01a019c23c4bp-16,
        -0x1.27e4f7a3d682cp-22, 0x1.1ee9a6c9c3c88p-29, -0x1.8f8af37d48ac5p-37,
    } },
    .asin = { 12, { /* errs by 0.13 ULP */
        0x1.555555555539p-3, 0x1.333333336e809p-4, 0x1.6db6db427a49p-5,
        0x1.f1c72c392b7dcp-6, 0x1.6e89f436a5ac4p-6, 0x1.1c6be27ada3dp-6,
        0x1.c6fdacb192a6ap-7, 0x1.8ec39e8c85da7p-7, 0x1.abc9437d70d38p-8,
        0x1.3ff92730e8e63p-6, -0x1.09da8e8720f34p-6, 0x1.05700a4febf1p-5,
    } },
    .atan = { 20, { /* errs by 0.042 ULP */
        -0x1.5555555555526p-2, 0x1.99999999955b3p-3, -0x1.249249237f534p-3,
        0x1.c71c717fce586p-4, -0x1.745d11ae6061bp-4, 0x1.3b13669936533p-4,
        -0x1.110e511f0aabcp-4, 0x1.e1bba60ba6276p-5, -0x1.ae5e710bf243bp-5,
        0x1.82dad1bc7a0d8p-5, -0x1.59a3ef9994ae7p-5, 0x1.2c2e3ce2be006p-5,
        -0x1.e9f9a81788a3bp-6, 0x1.683c4cb9640cbp-6, -0x1.c78ee2d5c3c17p-7,
        0x1.d7b7dd43fc9dap-8, -0x1.7a3848e5aa82p-9, 0x1.b3f8f26ff352ep-11,
        -0x1.3f34b7280b013p-13, 0x1.bbeb1bb9a2ca8p-17,
    } },
    .small_erf = { 12, { /* errs by 0.12 ULP */
        0x1.06eba8214db68p-3, -0x1.812746b0379b2p-2, 0x1.ce2f21a0408d3p-4,
        -0x1.b82ce311ee15bp-6, 0x1.565bccf7e452ap-8, -0x1.c02db014e81cbp-11,
        0x1.f9a2b75c74a41p-14, -0x1.f4ca20bef775ap-17, 0x1.b97e48a6cf2c7p-20,
        -0x1.5bfe9229cb7cp-23, 0x1.d6e4a1eedeb26p-27, -0x1.ab1815c808e12p-31,
    } },
    .large_erf = { 21, { /* errs by 0.058 ULP */
        0x1.0bcc87958808cp-2, -0x1.27cb716b7ee59p-2, 0x1.960e05aa25d84p-4,
        0x1.c3ff20293a6fep-8, -0x1.90a0b5104eebfp-7, 0x1.9a303ffd0f1e9p-10,
        0x1.89a72c15c3381p-11, -0x1.cbf7135bd2322p-13, -0x1.2a413c5f314a5p-16,
        0x1.d2f3c095011dfp-17, -0x1.370458e54a6d5p-21, -0x1.26c058e61012bp-21,
        0x1.1b0eaf98ad07cp-24, 0x1.15394a71ee3d4p-26, -0x1.dec687a424069p-29,
        -0x1.5df51b16e1564p-32, 0x1.32a62ea9c5c61p-33, -0x1.64c8556cfdcd1p-39,
        -0x1.f473ed4e8fb57p-39, 0x1.23c1b0610dfb9p-41, -0x1.a847496c5dc4dp-46,
    } },
    .erfc = { 22, { /* errs by 0.15 ULP */
        0x1.dd2c8b74febf6p-2, -0x1.7d8f1c4524749p-1, 0x1.8d4ecb405c61cp-1,
        -0x1.47938f4c72e13p-1, 0x1.c0398cb6f0eb2p-2, -0x1.00428c8ff57c5p-2,
        0x1.e1a956434a973p-4, -0x1.625ed092a02dap-5, 0x1.63f2603ca289cp-7,
        -0x1.a2beeadf74786p-11, -0x1.77d6507fc429fp-11, 0x1.4dce217109566p-12,
        -0x1.1ed6feead086ap-16, -0x1.09ff0f46d406bp-15, 0x1.36b4e0e9ef8c7p-17,
        0x1.24092e71ec30dp-19, -0x1.a65acdb44474fp-20, -0x1.a01329669e3c1p-24,
        0x1.ddef3c529d22ap-23, 0x1.1b48a9aec59cfp-27, -0x1.984b2efbe29f3p-26,
        -0x1.f75f0454ef95p-29,
    } },
};

const uint8_t turns_per_radian[160] = {
    0xea, 0xda, 0x1e, 0xbf, 0x11, 0xcc, 0x80, 0x15, 0x42, 0x57, 0xe3, 0x47, 0xec, 0xd7, 0xfe, 0x9a,
    0xba, 0xa4, 0x94, 0xe2, 0x7d, 0xce, 0x41, 0xcf, 0x5e, 0x7c, 0xf9, 0xfa, 0xb1, 0xee, 0x49, 0x5d,
    0x8b, 0xfa, 0x97, 0xa7, 0xd9, 0x8f, 0xd1, 0xd3, 0x6d, 0xc2, 0xf2, 0xc9, 0xb3, 0x9f, 0x4d, 0xdb,
    0x47, 0x9b, 0x82, 0xd6, 0x62, 0xc4, 0xcb, 0xfb, 0x03, 0x66, 0x81, 0xf7, 0xff, 0x25, 0xfe, 0xc7,
    0x0e, 0x4a, 0x7e, 0xef, 0xe2, 0x17, 0x21, 0x27, 0x7d, 0xce, 0xd4, 0x60, 0x8e, 0x75, 0x64, 0x4e,
    0x90, 0xdf, 0x17, 0xad, 0x09, 0x1c, 0x67, 0x3a, 0x21, 0xd1, 0xae, 0x4b, 0x7d, 0x8d, 0x20, 0xba,
    0xcf, 0x69, 0x4a, 0x2c, 0xc7, 0x7a, 0x87, 0x3f, 0x87, 0x64, 0x74, 0x82, 0xba, 0x4b, 0x92, 0x01,
    0xb8, 0x74, 0x93, 0x90, 0x8e, 0x1b, 0xc9, 0x6d, 0x58, 0xf1, 0xae, 0xf7, 0xea, 0x58, 0x94, 0x7f,
    0x10, 0xe4, 0x10, 0x4f, 0x66, 0xa5, 0xd8, 0x36, 0x70, 0x37, 0x4d, 0x7d, 0xf4, 0xd5, 0x09, 0x7f,
    0x4a, 0x05, 0x91, 0x93, 0xdb, 0x60, 0xbe, 0x28, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
};
