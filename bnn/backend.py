from bnn.train.backend import keras as keras, larq as larq, tf as tf
