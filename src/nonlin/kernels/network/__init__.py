"""The rest of a network: convolution, matrix products, pooling, normalisation, dropout, Adam."""
