model: {discriminator_hidden: [128, 128, 128]}
