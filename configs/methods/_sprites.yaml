# Sprites reduced to 16 by 16 pixels, on which a small MLP trains in seconds.
data: {source: sprites, image_size: 16}
seeds: 3
evaluators: [fvh_lt, mig, mcc, infomec]
