# Reduced: the settings for RNA-seq, on the most variable genes of a smaller table (Trapnell et al.
# 2014; Bioconductor's HSMMSingleCell), with 3 seeds. Give the table as the data.
extends: [bfvae/rnaseq, _small.yaml, _default.yaml]
data: {source: null, log: true, top_features: 2000}
seeds: 3
