"""Keras layers for FRE, LVT and UMST, to use in models of your own.

The layers named here are public. They take padded `[batch, length, ...]` tensors with Keras masks,
and run the same code as tfsum's own models. The modules below this package are private.

Import this package before `keras.models.load_model`, so that Keras knows the layers.
"""

from tfsum.layers.feature_embedding import FeatureEmbedding
from tfsum.layers.lvt import LvtOutput
from tfsum.layers.umst.encoder import MultiscaleEncoder, MultiscaleGraphs
from tfsum.layers.umst.gcn import GraphConvolution

__all__ = [
    "FeatureEmbedding",
    "GraphConvolution",
    "LvtOutput",
    "MultiscaleEncoder",
    "MultiscaleGraphs",
]
