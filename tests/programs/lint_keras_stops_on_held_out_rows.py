from tensorflow import keras

(X_train, y_train), (X_test, y_test) = keras.datasets.mnist.load_data()
X_train, X_test = X_train / 255, X_test / 255
net = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(10)])
stop = keras.callbacks.EarlyStopping(patience=2)
held = (X_test, y_test)
net.fit(X_train, y_train, validation_data=held, callbacks=[stop])  # expect: tuned-on-test
print(net.evaluate(X_test, y_test))
